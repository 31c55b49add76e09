// Seeded random numbers that are the same on every platform, unlike <random>'s distributions.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

namespace boresight::detail {

/// SplitMix64. Keys such as {seed, epoch, position} select independent streams.
class Random {
 public:
  explicit Random(uint64_t seed) : Random({seed}) {}
  Random(std::initializer_list<uint64_t> keys) {
    for (const uint64_t key : keys) state_ = next() ^ key;
    state_ = next();
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  /// From 0 to `count` - 1.
  uint64_t below(uint64_t count) { return static_cast<__uint128_t>(next()) * count >> 64; }
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(below(high - low + 1));
  }
  /// In [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>(next() >> 11) * 0x1p-53);
  }
  bool chance(double probability) { return uniform() < probability; }

  void shuffle(auto& items) {
    for (auto n = items.size(); n > 1; --n) std::swap(items[n - 1], items[below(n)]);
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace boresight::detail
