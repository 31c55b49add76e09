// A sampler's draws, with all that a dataset may need to know about each.
#pragma once

#include "boresight/loader/sampler.h"

namespace boresight::detail {

/// One read of a sample. Its result depends on nothing else.
struct Visit {
  size_t index = 0;
  uint64_t seed = 0;
  uint64_t epoch = 0;
  /// Samples that may be mixed into this one, as in a mosaic. Empty if no sampler chose them.
  std::vector<size_t> companions;
};

/// One rank's visits in an epoch.
///
/// A visit's companions are the samples 8, 16, ... 96 positions earlier in the order of all ranks.
/// So they do not depend on the number of ranks, and on 1, 2, 4 or 8 ranks a cache still has them.
class Visits {
 public:
  static constexpr size_t kCompanions = 12;
  static constexpr size_t kCompanionStep = 8;

  /// From this rank's position `start` on, and at most `limit` of them. Throws as Sampler::draws.
  Visits(const Sampler& sampler, uint64_t epoch, size_t start = 0, size_t limit = SIZE_MAX);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] Draw draw(size_t i) const;
  [[nodiscard]] Visit operator[](size_t i) const;

 private:
  [[nodiscard]] size_t position(size_t i) const;

  std::vector<size_t> order_;  // Of all ranks.
  uint64_t seed_;
  uint64_t epoch_;
  size_t start_;
  size_t size_;
  size_t first_;
  size_t ranks_;
  size_t turn_;
};

}  // namespace boresight::detail
