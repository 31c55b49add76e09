// The way back from the network's coordinates to an image's.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/geometry/quad.h"
#include "boresight/loader/image_index.h"
#include "boresight/loader/image_layout.h"

namespace boresight {
namespace detail {
namespace {

void name_labels(const ImageIndex& index, Table& found) {
  found.rename_categories([&](const Id& label) {
    if (!label.is_integer() || label.integer() < 0 ||
        std::cmp_greater_equal(label.integer(), index.classes.size())) {
      fail(
          "a label is {}, but the dataset's {} count from 0. If your model keeps 0 for the "
          "background, subtract 1",
          show(label), counted(index.classes.size(), "class", "classes"));
    }
    return std::optional(index.classes[label.integer()].id);
  });
}

bool looks_like_pixels(const Table& found) {
  size_t far = 0;
  for (size_t row = 0; row < found.size(); ++row) {
    const auto near = [](double value) { return value <= 3; };
    const std::span<const double> pose = found.pose(row);
    bool is_near =
        std::ranges::all_of(found.box[row], near) && std::ranges::all_of(found.quad_at(row), near);
    for (size_t k = 0; k < pose.size(); k += 3) is_near = is_near && near(pose[k]);
    if (!is_near) ++far;
  }
  return 2 * far > found.size();
}

void move_mask(Table& found, size_t row, const Affine& back, ImageSize image, MaskCodec& codec) {
  const StoredMask& mask = found.mask[row];
  if (!mask.is_rle()) fail("{}: give the mask as pixels or RLE, not as polygons", found.where(row));
  if (image.area() > kMaxMaskPixels) fail("a mask cannot have more than {} pixels", kMaxMaskPixels);
  const ImageSize grid = {static_cast<int>(mask.width), static_cast<int>(mask.height)};
  if (grid.area() == 0) fail("{}: the mask has no pixels", found.where(row));
  const Edges edges = warp_mask(codec.expand(mask, mask.height, mask.width), grid,
                                back * Affine::scaling(1.0 / grid.width, 1.0 / grid.height), image);
  const std::vector<uint32_t> counts =
      counts_from_edges(edges, static_cast<uint32_t>(image.area()));
  found.mask[row] = codec.store_counts(std::vector<double>(counts.begin(), counts.end()),
                                       image.height, image.width, found.arena);
}

void move_shapes(Table& found, size_t row, const Affine& back, ImageSize image) {
  if ((found.flags[row] & kNoBox) == 0) {
    const Corners box = found.corners(row);
    std::vector<double> ends = back.of(std::array{box.x1, box.y1, box.x2, box.y2});
    for (size_t i = 0; i < 4; ++i)
      ends[i] = std::clamp<double>(ends[i], 0, i % 2 == 0 ? image.width : image.height);
    found.box[row] = {ends[0], ends[1], ends[2], ends[3]};
    if (!found.boxes_are_corners)
      found.set_xywh(row, box_from({ends[0], ends[1], ends[2], ends[3]}));
  }
  if (!found.quad_at(row).empty())
    found.quad[row] = found.arena.copy<double>(back.of(found.quad[row]));
  if (found.pose(row).empty()) return;
  const std::span<double> pose = found.arena.copy(found.pose(row));
  for (size_t k = 0; k < pose.size(); k += 3)
    std::ranges::copy(back(pose[k], pose[k + 1]), &pose[k]);
  found.keypoints[row] = pose;
}

}  // namespace
}  // namespace detail

Detections ImageDataset::prediction(const Id& image_id, ImageSize image_size,
                                    const Instances& found) const {
  using namespace detail;
  const ImageIndex& index = *samples_->index;
  if (*index.options.augment)
    fail("augmented images cannot be scored; make the dataset with `augment=False`");
  if (image_size.width < 1 || image_size.height < 1)
    fail("the image's size is {} x {}; give that of its target", image_size.width,
         image_size.height);
  Table rows = table_from({&image_id, 1}, found, Side::kDetections);
  if (!found.rotated_boxes.empty() && found.rotated_boxes.size() != kQuadNumbers * rows.size())
    fail("give each rotated box as four corners, in fractions, as the targets have them");
  name_labels(index, rows);
  if (looks_like_pixels(rows)) {
    rows.warnings.emplace_back(
        "Most of an image's detections lie far outside the input. Give them as fractions of its "
        "width and height, not as pixels.");
  }
  const Affine back = placement_of(index.view_of(image_size)).inverse() *
                      Affine::scaling(index.options.size.width, index.options.size.height);
  MaskCodec codec;
  for (size_t row = 0; row < rows.size(); ++row) {
    move_shapes(rows, row, back, image_size);
    if (rows.has_mask(row)) move_mask(rows, row, back, image_size, codec);
  }
  return std::move(rows).into_detections();
}

}  // namespace boresight
