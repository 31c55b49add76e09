// Checkpoint parts as boresight._saved.tree lays them out.
#pragma once

#include <nanobind/stl/tuple.h>

#include "bindings/communicator.h"
#include "bindings/support.h"
#include "boresight/checkpoint/checkpoint.h"

namespace boresight::python {

using ByteArray = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
/// Name, dtype, shape, bytes, and whether they are lent.
using TensorTuple = std::tuple<std::string, std::string, std::vector<uint64_t>, ByteArray, bool>;
/// Name, tensors, JSON and must_be_finite.
using PartTuple = std::tuple<std::string, std::vector<TensorTuple>, std::string, bool>;

/// The result points into `tuples`, but keeps the arrays that are lent alive. Needs the GIL.
inline std::vector<CheckpointPart> parts_from(const std::vector<PartTuple>& tuples) {
  std::vector<CheckpointPart> parts;
  for (const auto& [part_name, tensors, json, must_be_finite] : tuples) {
    parts.push_back({part_name, {}, json, must_be_finite});
    std::vector<ByteArray> kept;
    for (const auto& [name, dtype, shape, bytes, lent] : tensors) {
      parts.back().tensors.push_back(
          {name, dtype, shape, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, lent});
      if (lent) kept.push_back(bytes);
    }
    if (kept.empty()) continue;
    parts.back().owner = hold(nb::capsule(new std::vector(std::move(kept)), [](void* p) noexcept {
      delete static_cast<std::vector<ByteArray>*>(p);
    }));
  }
  return parts;
}

}  // namespace boresight::python
