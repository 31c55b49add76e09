#include "boresight/distance/distance.h"

#include "bindings/support.h"
#include "boresight/core/memory.h"

namespace boresight::python {
namespace {

bool holds_packed_bytes(const HostArray& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= static_cast<int64_t>(array.shape(axis))) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return false;
  }
  return array.itemsize() == 1 && array.ndim() > 0;
}

}  // namespace

void bind_distance(nb::module_& module) {
  module.def("signed_distance", [](nb::handle object, bool normalize,
                                   const std::vector<double>& spacing, int threads) {
    const HostArray array = host_array(object, "masks");
    const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    detail::Column<float> out(array.size());
    {
      const Unlocked unlocked;
      std::vector<uint8_t> copy;
      std::span masks(static_cast<const uint8_t*>(array.data()), array.size());
      if (!holds_packed_bytes(array)) masks = copy = elements<uint8_t>(array, "masks");
      signed_distance(masks, shape, out, {normalize, spacing, threads});
    }
    return to_numpy(std::move(out), shape);
  });
}

}  // namespace boresight::python
