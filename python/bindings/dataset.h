// Any dataset, as the loader's bindings take it.
#pragma once

#include "boresight/loader/dataset.h"

namespace boresight::python {

/// Python's `_core.Dataset`. Each kind of dataset has a property that gives one.
struct AnyDataset {
  std::shared_ptr<const detail::Dataset> dataset;
  detail::Dataset::Traits traits = dataset->traits();
};

}  // namespace boresight::python
