// Scoring detections against ground truth, from files or from arrays, in one piece or in shards.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "boresight/core/error.h"
#include "boresight/core/scores.h"
#include "boresight/core/settings.h"
#include "boresight/image/label_array.h"
#include "boresight/labels/labels.h"

namespace boresight {

namespace detail {
class Evaluation;
}

/// What to do about images of the ground truth that were never added. The protocols of label maps
/// cannot score them as empty: there kWarn leaves them out, and kEmpty throws.
enum class Missing {
  kWarn,   ///< Score them as having no detections, with a warning.
  kEmpty,  ///< The same, without the warning.
  kSkip,   ///< Leave them out.
  kError,  ///< Throw InvalidInput.
};

/// Matches detections as they are added, and keeps only the outcomes.
///
/// The scores do not depend on the order of images, on how they were shared out between evaluators,
/// or on `threads` (0 means all CPUs). An image that arrives twice counts once. Every method is
/// thread-safe, and one that throws has changed nothing.
class Evaluator {
 public:
  explicit Evaluator(const std::filesystem::path& ground_truth, const Settings& settings = {},
                     int threads = 0);
  explicit Evaluator(const GroundTruth& ground_truth, const Settings& settings = {},
                     int threads = 0);
  /// For semantic, surface and panoptic, when each image's truth comes with its prediction.
  [[nodiscard]] static Evaluator for_label_maps(const Settings& settings, int threads = 0);
  /// From to_bytes(). It can merge and compute but not add, for the bytes hold no ground truth.
  [[nodiscard]] static Evaluator from_bytes(std::string_view state, int threads = 0);

  Evaluator(Evaluator&&) noexcept;
  Evaluator& operator=(Evaluator&&) noexcept;
  ~Evaluator();

  /// All of one image's detections, or none.
  void add(const Id& image_id, const Instances& found = {});
  void add(const Detections& found);
  /// One image or volume, under semantic, surface or panoptic.
  void add_label_maps(const Id& image_id, const LabelMaps& maps);
  /// A file or folder of results. An image that it does not mention has no detections, but a
  /// label map that it lacks is an error.
  void add_file(const std::filesystem::path& results);

  /// Forgets the detections and keeps the ground truth, for the next epoch.
  void reset();

  /// The matches so far. Every later release can read them.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws InvalidInput for a state of other ground truth or other settings.
  void merge(std::string_view state);

  [[nodiscard]] Scores compute(Missing missing = Missing::kWarn) const;

 private:
  friend class detail::Evaluation;
  explicit Evaluator(std::unique_ptr<detail::Evaluation> evaluation);

  std::unique_ptr<detail::Evaluation> evaluation_;
};

/// From two files to the scores.
[[nodiscard]] Scores evaluate(const std::filesystem::path& ground_truth,
                              const std::filesystem::path& results, const Settings& settings = {},
                              int threads = 0);

}  // namespace boresight
