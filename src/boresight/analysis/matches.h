// The matches behind a score as data: a row for each detection and for each missed object.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "boresight/analysis/calibration.h"
#include "boresight/eval/evaluator.h"

namespace boresight {

/// The first five are the kinds of false positive of TIDE (Bolya et al., 2020).
enum class Outcome : uint8_t {
  kClass,       ///< On an object of another class.
  kLocation,    ///< Near an object of its class, but not near enough.
  kBoth,        ///< Near an object of another class.
  kDuplicate,   ///< On an object that another detection took.
  kBackground,  ///< Near no object.
  kMissed,      ///< An object that no detection took: a false negative.
  kHit,         ///< A true positive.
  kIgnored,     ///< The protocol does not count it, as on a crowd or past the cap on detections.
};

/// "class", "location", "both", "duplicate", "background", "missed", "hit" or "ignored".
[[nodiscard]] std::string_view outcome_name(Outcome outcome);

/// One detection, or one missed object. Its partner is the object that the detection hit or has
/// wrong, or the detection that has only the missed object's class or place wrong.
struct Match {
  size_t image = 0;     ///< In Matches::images.
  size_t category = 0;  ///< In Matches::categories.
  Outcome outcome = Outcome::kIgnored;
  std::optional<double> score;          ///< Empty for a missed object.
  std::array<double, 4> box_xywh = {};  ///< The bounds of its shape.
  /// The mask, keypoints or four corners that were scored, as JSON. Empty for a box.
  std::string shape;
  std::optional<double> iou;              ///< With the partner; for keypoints, the OKS.
  std::optional<size_t> other_category;   ///< The partner's.
  std::optional<size_t> detection;        ///< The row of the results, from 0.
  std::optional<size_t> object;           ///< The row of the ground truth, from 0.
  std::optional<uint64_t> annotation_id;  ///< That object's "id" in a COCO file, if a number.
};

/// Each object and each detection that counts is in one cell. So a class's row adds up to its
/// objects, its column to its detections, and the diagonal holds the hits.
struct ConfusionMatrix {
  struct Cell {
    size_t truth = 0;
    size_t predicted = 0;
    uint64_t count = 0;
  };

  size_t background = 0;    ///< The last row and column, after the categories.
  std::vector<Cell> cells;  ///< Those that are not 0, row by row.
};

struct MatchOptions {
  /// Detections that score less are left out, and the objects that they hit are missed.
  std::optional<double> min_score;
  int bins = kCalibrationBins;  ///< Of the calibration.
  int threads = 0;
};

struct Matches {
  struct Image {
    Id id;
    std::string file_name;
  };

  Scores scores;          ///< Of all detections, whatever `min_score`.
  std::string explained;  ///< What a hit needs, such as "IoU 0.5".
  std::optional<double> min_score;
  std::vector<Image> images;
  std::vector<Category> categories;
  /// By image. Within one: the detections by falling score, then the missed objects.
  std::vector<Match> rows;
  ConfusionMatrix confusion;
  std::optional<Calibration> calibration;  ///< Empty without detections, or if scores leave 0 to 1.

  /// The rows, in UTF-8. Text that a spreadsheet would run or convert has an apostrophe before it.
  [[nodiscard]] std::string to_csv() const;
  /// The whole confusion matrix, likewise: a row for each true class.
  [[nodiscard]] std::string confusion_csv() const;
  /// The scores' object, with the counts of outcomes, the confusion matrix and the calibration.
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string table() const;
};

/// Throws as `evaluate` does, and InvalidInput under a protocol that does not match detections to
/// objects one by one.
[[nodiscard]] Matches matches(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                              const std::variant<std::filesystem::path, Detections>& results,
                              const Settings& settings = {}, const MatchOptions& options = {});

}  // namespace boresight
