// Masks, compared by their pixels.
//
// Most detections cannot reach the lowest threshold with any object. Their area and their first and
// last pixel show that, so their runs are never expanded.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/labels/complete.h"
#include "boresight/shapes/local_similarity.h"
#include "boresight/shapes/masks.h"

namespace boresight::detail {
namespace {

void check_sizes(const Table& table, std::span<const uint32_t> rows, MaskSize size) {
  if (table.mask.empty() || size.height == 0) return;
  for (const uint32_t row : rows) {
    const StoredMask& mask = table.mask[row];
    if (!mask.is_rle() || (mask.height == size.height && mask.width == size.width)) continue;
    fail("{}: the mask's size is [{}, {}], but its image's height and width are [{}, {}]; {}",
         table.where(row), mask.height, mask.width, size.height, size.width,
         mask.height == size.width && mask.width == size.height
             ? "they are swapped, so transpose the mask"
             : "resize masks to the original image");
  }
}

class MaskSimilarity : public LocalSimilarity {
 public:
  explicit MaskSimilarity(const Table& truth) : truth_(truth) {}

  void check(const ImageInput& image) const override {
    check_sizes(image.found, image.rows, size_of_masks(truth_, image.info, image.objects));
  }

  void compare(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    const ImageInfo canvas = canvas_of(image);
    expand_objects(objects, canvas);
    for (uint32_t d = 0; d < detections.size(); ++d) {
      const uint32_t row = detections[d];
      std::optional<EdgeView> edges;
      StoredMask mask = image.found.has_mask(row) ? image.found.mask[row] : StoredMask{};
      if (!mask.is_rle()) {
        edges = row_mask(image.found, row, canvas, codec_);
        mask.area = mask_area(*edges);
        mask.first = edges->empty() ? 0 : edges->front();
        mask.end = edges->empty() ? 0 : edges->back();
      }
      for (uint32_t o = 0; o < objects.size(); ++o) {
        const Object& object = objects_[o];
        const auto iou_with = [&](uint32_t overlap) {
          return mask_iou(overlap, mask.area, object.area, object.crowd);
        };
        if (iou_with(std::min(mask.area, object.area)) < floor) continue;
        if (iou_with(std::min(mask.area, object.pixels_before(mask.end) -
                                             object.pixels_before(mask.first))) < floor)
          continue;
        if (!edges) edges = row_mask(image.found, row, canvas, codec_);
        const double iou = iou_with(mask_overlap(*edges, object.edges));
        if (iou >= floor) pairs.push_back({d, o, iou});
      }
    }
  }

  void reach_of_detection(const ImageInput& image, uint32_t row, double /*floor*/, Reaches& out) override {
    out.add(bounds_of(image.found, row, image));
  }
  void reach_of_object(const ImageInput& image, uint32_t row, double /*floor*/, Reaches& out) override {
    if (truth_.has_mask(row)) out.add(bounds_of(truth_, row, image));
  }

 private:
  [[nodiscard]] ImageInfo canvas_of(const ImageInput& image) const {
    const MaskSize size = size_of_masks(truth_, image.info, image.objects);
    return {.width = size.width, .height = size.height};
  }

  Corners bounds_of(const Table& table, uint32_t row, const ImageInput& image) {
    const ImageInfo canvas = canvas_of(image);
    const EdgeView edges = row_mask(table, row, canvas, codec_);
    return corners_of(mask_box(edges, std::max(canvas.height, 1U)));
  }

  struct Object {
    Edges edges;
    std::vector<uint32_t> areas;  // Of the runs before each.
    uint32_t area = 0;
    bool crowd = false;

    [[nodiscard]] uint32_t pixels_before(uint32_t pixel) const {
      if (edges.empty() || pixel <= edges.front()) return 0;
      if (pixel >= edges.back()) return area;
      const size_t i = std::upper_bound(edges.begin(), edges.end(), pixel) - edges.begin();
      return areas[i / 2] + (i % 2 == 1 ? pixel - edges[i - 1] : 0);
    }
  };

  void expand_objects(std::span<const uint32_t> rows, const ImageInfo& canvas) {
    if (objects_.size() < rows.size()) objects_.resize(rows.size());
    for (size_t o = 0; o < rows.size(); ++o) {
      const EdgeView edges =
          truth_.has_mask(rows[o]) ? row_mask(truth_, rows[o], canvas, codec_) : EdgeView();
      Object& object = objects_[o];
      object.edges.assign(edges.begin(), edges.end());
      object.areas.resize(edges.size() / 2);
      uint32_t area = 0;
      for (size_t i = 0; i < edges.size(); i += 2) {
        object.areas[i / 2] = area;
        area += edges[i + 1] - edges[i];
      }
      object.area = area;
      object.crowd = (truth_.flags[rows[o]] & kCrowd) != 0;
    }
  }

  const Table& truth_;
  MaskCodec codec_;
  std::vector<Object> objects_;
};

void scale_polygons(Table& table, size_t row, Scale scale) {
  if (!table.has_mask(row) || table.mask[row].is_rle()) return;
  std::vector<double> packed;
  for_each_ring(table.mask[row].polygons(), [&](std::span<const double> ring) {
    packed.push_back(static_cast<double>(ring.size()));
    for (size_t i = 0; i < ring.size(); ++i)
      packed.push_back(ring[i] * (i % 2 == 0 ? scale.x : scale.y));
  });
  table.mask[row].data = table.arena.copy<double>(packed).data();
}

}  // namespace

MaskSize size_of_masks(const Table& truth, const ImageInfo& image,
                       std::span<const uint32_t> objects) {
  if (image.height > 0 && image.width > 0) return {image.height, image.width};
  for (const uint32_t row : objects) {
    if (truth.has_mask(row) && truth.mask[row].is_rle())
      return {truth.mask[row].height, truth.mask[row].width};
  }
  return {};
}

std::vector<std::string> check_masks(const ScoredObjects& truth, const Settings& /*settings*/) {
  const Table& table = truth.table;
  if (table.size() > 0 && table.mask.empty()) {
    fail("{}: no object has a segmentation; give masks, or score boxes with `iou_type=\"bbox\"`",
         table.source);
  }
  for (size_t slot = 0; slot < truth.images.size(); ++slot) {
    check_sizes(table, truth.rows[slot],
                size_of_masks(table, table.images[truth.images[slot]], truth.rows[slot]));
  }
  std::vector<size_t> bare;
  std::vector<size_t> degenerate;
  for (size_t row = 0; row < table.size(); ++row) {
    if (!table.has_mask(row)) bare.push_back(row);
    if (table.mask[row].form != StoredMask::kPolygons) continue;
    for_each_ring(table.mask[row].polygons(), [&](std::span<const double> ring) {
      if (ring.size() < 6 || ring.size() % 2 == 1) degenerate.push_back(row);
    });
  }
  std::vector<std::string> warnings;
  if (!bare.empty()) {
    warnings.push_back(
        str("{}: there is no segmentation, so nothing can match it ({} in all). Give each object a "
            "mask.",
            table.where(bare[0]), counted(bare.size(), "object")));
  }
  if (!degenerate.empty()) {
    warnings.push_back(
        str("{}: a polygon has fewer than three points, and counts as empty, or an odd last "
            "number, which is not used ({} in all).",
            table.where(degenerate[0]), counted(degenerate.size(), "polygon")));
  }
  return warnings;
}

std::unique_ptr<Similarity> mask_similarity(const Table& truth) {
  return std::make_unique<MaskSimilarity>(truth);
}

ShapeKind segm_kind() {
  return {
      .name = "segm",
      .column = ShapeColumn::kMask,
      .check = check_masks,
      .similarity = [](const Table& truth, const Settings&) { return mask_similarity(truth); },
      .scale = scale_polygons,
      .draw =
          [](const Table& table, size_t row, const ImageInfo& canvas, Sketch& out) {
            if (table.has_mask(row)) out.mask = row_mask(table, row, canvas, out.codec);
          },
  };
}

}  // namespace boresight::detail
