// Chooses a calibration method and the layers to leave in float, from trials alone.
#pragma once

#include <functional>

#include "boresight/quantize/quantizer.h"

namespace boresight::detail {

inline constexpr size_t kMaxFallbacks = 3;

struct Judges {
  /// With the float model, from 0 to 1. Asked once for a recipe.
  std::function<double(const Int8Recipe&)> disagreement;
  /// The recipe's latency over the float model's. If empty, speed plays no part.
  std::function<double(const Int8Recipe&)> slowdown;
};

struct Candidate {
  Int8Recipe recipe;
  double disagreement = 0;
};

struct SearchResult {
  /// The choice, then up to kMaxFallbacks that each leave more in float. All keep a layer in int8.
  std::vector<Candidate> candidates;
  /// With every layer in float. It is above 0 if the model was converted or edited first.
  double floor = 0;
};

/// Looks for the fewest and smallest float layers that add at most `allowance` to the floor. If
/// that recipe is slower than float, the layers with the largest outputs then compute in float too.
/// The number of trials grows with the logarithm of the number of layers, which must not be 0.
[[nodiscard]] SearchResult search_recipes(const Choices& choices, const Judges& judges,
                                          double allowance);

}  // namespace boresight::detail
