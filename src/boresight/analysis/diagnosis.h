// Why each detection is wrong, by the rules of TIDE (Bolya et al., 2020), and what that costs.
#pragma once

#include <cmath>

#include "boresight/analysis/curves.h"
#include "boresight/eval/intake.h"

namespace boresight::detail {

enum Fault : uint8_t { kWrongClass, kLocation, kBoth, kDuplicate, kBackground, kMissed, kNoFault };
inline constexpr std::array<const char*, kNoFault> kFaultNames = {
    "class", "location", "both", "duplicate", "background", "missed"};

struct DiagnosedImage {
  struct Object {
    uint32_t row;
    uint32_t category;
    bool counted;
    uint32_t taken_by = kNone;
    /// If it was not taken: the best detection that has only its class or only its place wrong.
    uint32_t nearly_by = kNone;
  };
  struct Detection {
    uint32_t row;
    uint32_t category;
    Claim claim;  ///< The protocol's own word. An ignored detection costs nothing as it is.
    uint32_t place = kNone;  ///< Among the outcomes, which decides between equal scores.
    Fault fault = kNoFault;
    uint32_t object = kNone;  ///< The one that it hit, or has wrong.
    double similarity = NAN;  ///< To that object.
  };

  std::vector<Object> objects;
  std::vector<Detection> detections;  ///< By falling score.
};

/// Explains matches in the first of a recipe's views. Not thread-safe; keeps its arguments.
class Diagnoser {
 public:
  Diagnoser(const Truth& truth, const Intake& found, const Protocol& protocol,
            const Recipe& recipe);

  /// `slot` is the ground truth's, and `image` the intake's or kNone for no detections.
  [[nodiscard]] DiagnosedImage diagnose(uint32_t slot, uint32_t image);

 private:
  /// Runs the protocol's matcher, this time recording which object each row took.
  [[nodiscard]] DiagnosedImage match_again(const ImageInput& input);
  void find_fault(uint32_t index, std::span<const Pair> pairs, DiagnosedImage& out) const;

  const Truth& truth_;
  const Intake& found_;
  const Recipe& recipe_;
  size_t words_;
  LaneReader reader_;
  std::shared_ptr<Similarity> similarity_;
  std::unique_ptr<Matcher> matcher_;
  MatchesBuilder builder_;
  Arena arena_;
  std::vector<uint32_t> by_score_;
};

struct Losses {
  std::optional<double> base;                         ///< The mean area with nothing put right.
  std::array<double, kNoFault> lost = {};             ///< Its gain when one kind is.
  std::array<uint64_t, kNoFault> counts = {};         ///< At any score.
  std::vector<std::array<double, kNoFault>> classes;  ///< Each category's own gain.
};

[[nodiscard]] Losses losses_of(std::span<const DiagnosedImage> images, size_t categories,
                               const Recipe& recipe, size_t threads);

/// Objects of one class that were reported as another.
struct Confusion {
  uint32_t truth;
  uint32_t found;
  uint64_t objects;
};

/// Among the detections that score `threshold` or more. The most frequent comes first.
[[nodiscard]] std::vector<Confusion> confusions_of(std::span<const DiagnosedImage> images,
                                                   double threshold);

}  // namespace boresight::detail
