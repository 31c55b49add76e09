// Any dataset, as the loader's bindings take it.
#pragma once

#include <nanobind/stl/pair.h>

#include "bindings/support.h"
#include "boresight/loader/dataset.h"

namespace boresight::python {

/// Python's `_core.Dataset`. Each kind of dataset has a property that gives one.
struct AnyDataset {
  std::shared_ptr<const detail::Dataset> dataset;
  detail::Dataset::Traits traits = dataset->traits();
};

/// Defines the options that all datasets have: `size`, as (height, width), and `uint8`.
template <typename Options>
nb::class_<Options> def_size_and_type(nb::class_<Options> bound) {
  return bound
      .def_prop_rw(
          "size", [](const Options& self) { return std::pair(self.size.height, self.size.width); },
          [](Options& self, std::pair<int, int> size) { self.size = {size.second, size.first}; })
      .def_prop_rw(
          "uint8", [](const Options& self) { return self.pixel_type == PixelType::kUint8; },
          [](Options& self, bool bytes) {
            self.pixel_type = bytes ? PixelType::kUint8 : PixelType::kFloat32;
          });
}

}  // namespace boresight::python
