// NumPy's RGB images as ImageViews.
#pragma once

#include "bindings/support.h"
#include "boresight/core/text.h"
#include "boresight/image/image.h"

namespace boresight::python {

/// [height, width, 3]. As an argument it casts other dtypes, so Python must check the dtype first.
using RgbArray = nb::ndarray<const uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

/// Valid as long as `array`. Throws InvalidInput if a side is too long for an int.
[[nodiscard]] inline ImageView view_of_rgb(const RgbArray& array) {
  if (std::max(array.shape(0), array.shape(1)) > INT32_MAX / 4)
    detail::fail("the image is too large");
  return {array.data(),
          {static_cast<int>(array.shape(1)), static_cast<int>(array.shape(0))},
          3 * array.shape(1)};
}

}  // namespace boresight::python
