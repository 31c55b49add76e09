// Chooses a calibration method and the layers to leave in float, from trials alone.
#pragma once

#include <functional>
#include <optional>

#include "boresight/quantize/quantizer.h"

namespace boresight::detail {

inline constexpr size_t kMaxFallbacks = 3;

struct Judges {
  /// With the float model, from 0 to 1. Asked once for a recipe.
  std::function<double(const Int8Recipe&)> disagreement;
  /// The recipe's latency over the float model's. If empty, speed plays no part.
  std::function<double(const Int8Recipe&)> slowdown;
  /// The disagreement on a few of the images. If given, it ranks the layers, and the search is a
  /// short one, as suits a large model.
  std::function<double(const Int8Recipe&)> rough_disagreement;
  /// How many more trials there is time for. If empty, any number.
  std::function<double()> trials_left;
  /// Optional. Hears how many more trials to expect, whenever that is better known.
  std::function<void(size_t trials)> expect;
  /// Whether labels will check the candidates. A short search may then start with a bolder one.
  bool will_be_scored = false;
};

struct Candidate {
  Int8Recipe recipe;
  std::optional<double> disagreement;  ///< A short search does not try its fallbacks.
};

struct SearchResult {
  /// The choice, then up to kMaxFallbacks that each leave more in float. All keep a layer in int8.
  std::vector<Candidate> candidates;
  /// With every layer in float. It is above 0 if the model was converted or edited first.
  double floor = 0;
  double limit = 0;      ///< The disagreement that the search aimed to stay within.
  bool hurried = false;  ///< Steps were left out for lack of time.
};

/// Looks for the fewest and smallest float layers that add at most `allowance` to the floor. Their
/// weights are stored in 8 bits if that does little harm. The layers with the largest outputs then
/// compute in float too, while that is faster. When time runs out, the best recipe so far is taken.
/// The number of trials grows with the logarithm of the number of layers, which must not be 0.
[[nodiscard]] SearchResult search_recipes(const Choices& choices, const Judges& judges,
                                          double allowance);

}  // namespace boresight::detail
