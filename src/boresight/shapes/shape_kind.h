// The table of shapes. Each file kinds/NAME.cpp defines `ShapeKind NAME_kind()`, and NAME becomes a
// choice of the setting iou_type.
#pragma once

#include <initializer_list>

#include "boresight/core/setting_spec.h"
#include "boresight/labels/instances.h"
#include "boresight/shapes/similarity.h"

namespace boresight::detail {

/// The column of a Table that holds a shape.
enum class ShapeColumn { kBox, kMask, kKeypoints, kQuad };

/// The part of the ground truth that is scored.
struct ScoredObjects {
  const Table& table;
  std::span<const uint32_t> images;         ///< Indices into the table's images,
  const RowGroups& rows;                    ///< and the rows of each, by its place in `images`.
  std::span<const uint32_t> category_slot;  ///< For each of the table's categories, or kNone.
};

/// Multiplies each x and each y, as from fractions of an image to its pixels.
struct Scale {
  double x = 1;
  double y = 1;

  /// A copy in `arena` of points that take `step` numbers each, x and y first.
  [[nodiscard]] std::span<const double> of_points(std::span<const double> points, size_t step,
                                                  Arena& arena) const;
};

/// What there is to draw of one row, in its table's coordinates.
struct Sketch {
  Box box = {};
  std::span<const double>
      outline;                     ///< x, y, x, y, ... of a closed shape, drawn in the box's place.
  std::span<const double> points;  ///< x, y and visibility.
  std::optional<EdgeView> mask;    ///< Valid until `codec` is next used.
  MaskCodec codec;
};

struct ShapeKind {
  std::string name;
  ShapeColumn column;
  std::string measure = "IoU";        ///< What its similarity is called.
  std::vector<SettingSpec> settings;  ///< Its own. Protocols that offer the kind take these too.
  uint8_t unlabelled_flags = 0;       ///< The RowFlags of an object with nothing to compare.

  /// Fills in the column from whatever else may stand for the shape. Throws if a row has nothing.
  void (*prepare)(Table& table, Side side) = [](Table&, Side) {};
  /// Throws InvalidInput for objects or settings that cannot be scored so. Returns warnings.
  std::vector<std::string> (*check)(const ScoredObjects& truth, const Settings& settings);
  std::unique_ptr<Similarity> (*similarity)(const Table& truth, const Settings& settings);

  /// These two do nothing to a row that lacks the shape. They are null for a kind that only
  /// compares another's column in another way.
  void (*scale)(Table& table, size_t row, Scale scale) = nullptr;
  void (*draw)(const Table& table, size_t row, const ImageInfo& canvas, Sketch& out) = nullptr;
};

/// In order of name, which puts the default, "bbox", first.
[[nodiscard]] const std::vector<ShapeKind>& all_shape_kinds();

/// The setting iou_type, with the kinds of these columns (or all) to choose from, and their own.
[[nodiscard]] std::vector<SettingSpec> shape_settings(
    std::initializer_list<ShapeColumn> columns = {});

/// The one that the checked setting iou_type names.
[[nodiscard]] const ShapeKind& shape_kind(const Settings& settings);

/// Scales every shape of a row. Run-length masks are pixels, and stay as they are.
void scale_shapes(Table& table, size_t row, Scale scale);

/// Every shape of a row. Polygons become masks of the size of `canvas`.
[[nodiscard]] Sketch sketch_of(const Table& table, size_t row, const ImageInfo& canvas);

}  // namespace boresight::detail
