// An Array as NumPy's, without a copy.
#pragma once

#include "bindings/support.h"
#include "boresight/core/scores.h"

namespace boresight::python {

/// Read-only. None for an array without a shape.
[[nodiscard]] inline std::optional<nb::ndarray<nb::numpy, const double>> array_view(
    const Array& array) {
  if (array.shape.empty()) return std::nullopt;
  const nb::capsule owner(new Array(array),
                          [](void* p) noexcept { delete static_cast<Array*>(p); });
  return nb::ndarray<nb::numpy, const double>(array.values.data(), array.shape.size(),
                                              array.shape.data(), owner);
}

}  // namespace boresight::python
