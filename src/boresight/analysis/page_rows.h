// The rows that the report's page filters and draws: detections and objects, or regions of label
// maps.
#pragma once

#include <functional>

#include "boresight/analysis/findings.h"
#include "boresight/analysis/matches.h"
#include "boresight/analysis/report.h"
#include "boresight/core/image_size.h"

namespace boresight::detail {

/// A detection's kind is its Fault, or kHit. page/data.js has the same numbers.
enum RowKind : uint8_t { kHitRow = kBackground + 1, kObjectRow, kIgnoredObjectRow };

struct PageRow {
  uint32_t image;     ///< In PageRows::images.
  uint32_t category;  ///< In PageRows::class_names.
  uint8_t kind;
  uint32_t source = kNone;  ///< Its row in the table that it came from.
  uint32_t object = kNone;  ///< The one that it hit or has wrong, counted from `first_object`.
  /// For an object, that of the detection that hit it, or NaN. For a region, its share of the
  /// image.
  double score = 0;
  double iou = 0;
  double size = 0;  ///< The root of its area.
  Box box = {};     ///< In pixels, or in fractions where the ground truth is.
};

struct PageImage {
  Id id;
  std::string name;
  uint32_t source = kNone;  ///< Among the images of the ground truth's table.
};

/// What B does and A does not, with each model at its own best threshold.
enum ChangeKind : uint8_t { kLost, kNewFalsePositive, kGained, kRemovedFalsePositive };
inline constexpr std::array kChangeNames = {"lost", "new_false_positive", "gained",
                                            "removed_false_positive"};

struct RowChange {
  uint32_t row;
  ChangeKind kind;
  double score;  ///< Of the detection that only one of the models has.
};

/// An image's two label maps, as page/maps.js reads them.
struct MapDrawing {
  ImageSize size;
  std::string json;
};

struct PageRows {
  std::vector<PageImage> images;
  std::vector<std::string> class_names;
  /// The detections by falling score, the objects by falling size, and then a second model's
  /// detections by falling score. Those that the protocol ignores are left out.
  std::vector<PageRow> rows;
  uint32_t first_object = 0;
  uint32_t first_rival = 0;
  /// For each object, the best score of a detection with only its class or place wrong, or NaN.
  std::vector<double> near_scores;
  double threshold = 0;         ///< The score from which the page shows detections at first.
  std::vector<uint32_t> worst;  ///< Places in `images`.

  std::vector<ConfusionMatrix::Cell> matrix;  ///< At `threshold`, or in pixels.
  std::vector<uint32_t> paired;  ///< The rows that the matrix counts as taken for another class.
  std::optional<std::vector<RowChange>> changes;  ///< By falling score.

  const Table* truth = nullptr;
  std::array<const Table*, 2> results = {};  ///< Null for label maps, and for no second model.
  bool in_pixels = true;
  /// Only for label maps. It shrinks them to fit `most_bytes`, and is thread-safe.
  std::function<MapDrawing(uint32_t image, size_t most_bytes)> draw_maps;

  [[nodiscard]] const Table& table_of(uint32_t row) const {
    return row < first_object ? *results[0] : row < first_rival ? *truth : *results[1];
  }
};

/// Both findings must be diagnosed, on the same ground truth. `rival` may be null.
[[nodiscard]] PageRows detection_rows(const Findings& findings, const Findings* rival);

/// A row for each pair of a true and another predicted class in each image. A volume gives an
/// image for each slice in which such a pair is largest. Keeps a reference to `scored`.
[[nodiscard]] PageRows label_map_rows(const Evaluation& scored, const Findings& findings,
                                      const std::filesystem::path& results);

/// Pairs the two models' false positives by class and box, and their hits by object.
[[nodiscard]] std::vector<RowChange> changes_of(const PageRows& page, double rival_threshold);

}  // namespace boresight::detail
