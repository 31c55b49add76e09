// Checkpoint parts as boresight._tree lays them out.
#pragma once

#include <nanobind/stl/tuple.h>

#include "bindings/support.h"
#include "boresight/checkpoint/checkpoint.h"

namespace boresight::python {

using ByteArray = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
/// Name, dtype, shape and bytes.
using TensorTuple = std::tuple<std::string, std::string, std::vector<uint64_t>, ByteArray>;
/// Name, tensors, JSON and must_be_finite.
using PartTuple = std::tuple<std::string, std::vector<TensorTuple>, std::string, bool>;

/// The result points into `tuples`.
inline std::vector<CheckpointPart> parts_from(const std::vector<PartTuple>& tuples) {
  std::vector<CheckpointPart> parts;
  for (const auto& [part_name, tensors, json, must_be_finite] : tuples) {
    parts.push_back({part_name, {}, json, must_be_finite});
    for (const auto& [name, dtype, shape, bytes] : tensors) {
      parts.back().tensors.push_back(
          {name, dtype, shape, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
    }
  }
  return parts;
}

}  // namespace boresight::python
