#include "boresight/shapes/shape_kind.h"

#include <algorithm>

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) ShapeKind name##_kind();
#include "kinds.inc"
#undef BORESIGHT_ENTRY

std::span<const double> Scale::of_points(std::span<const double> points, size_t step,
                                         Arena& arena) const {
  const std::span<double> scaled = arena.copy(points);
  for (size_t i = 0; i + 1 < scaled.size(); i += step) {
    scaled[i] *= x;
    scaled[i + 1] *= y;
  }
  return scaled;
}

const std::vector<ShapeKind>& all_shape_kinds() {
  static const std::vector<ShapeKind> kinds = {
#define BORESIGHT_ENTRY(name) name##_kind(),
#include "kinds.inc"
#undef BORESIGHT_ENTRY
  };
  return kinds;
}

std::vector<SettingSpec> shape_settings(std::initializer_list<ShapeColumn> columns) {
  std::vector<SettingSpec> specs = {{"iou_type", SettingSpec::kText, "What to compare"}};
  for (const ShapeKind& kind : all_shape_kinds()) {
    if (columns.size() > 0 && std::ranges::count(columns, kind.column) == 0) continue;
    specs.front().choices.push_back(kind.name);
    specs.insert(specs.end(), kind.settings.begin(), kind.settings.end());
  }
  return specs;
}

const ShapeKind& shape_kind(const Settings& settings) {
  const std::vector<ShapeKind>& kinds = all_shape_kinds();
  return *std::ranges::find(kinds, setting(settings, "iou_type", kinds.front().name),
                            &ShapeKind::name);
}

void scale_shapes(Table& table, size_t row, Scale scale) {
  for (const ShapeKind& kind : all_shape_kinds()) {
    if (kind.scale != nullptr) kind.scale(table, row, scale);
  }
}

Sketch sketch_of(const Table& table, size_t row, const ImageInfo& canvas) {
  Sketch sketch;
  for (const ShapeKind& kind : all_shape_kinds()) {
    if (kind.draw != nullptr) kind.draw(table, row, canvas, sketch);
  }
  return sketch;
}

}  // namespace boresight::detail
