#include "boresight/labels/complete.h"

#include "boresight/core/error.h"
#include "boresight/core/parallel.h"
#include "boresight/core/prefetch.h"
#include "boresight/core/text.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

void for_each_row(const Table& table, size_t threads, const auto& action) {
  constexpr size_t kBlock = 1024;
  parallel_for((table.size() + kBlock - 1) / kBlock, threads, [&](size_t block, size_t) {
    MaskCodec codec;
    for (size_t row = block * kBlock; row < std::min(table.size(), (block + 1) * kBlock); ++row) {
      action(row, codec);
    }
  });
}

void derive_box(Table& table, size_t row, const ImageInfo& image, MaskCodec& codec,
                Box (*box_of_pose)(std::span<const double>)) {
  if (table.has_mask(row)) {
    const uint32_t height = table.mask[row].is_rle() ? table.mask[row].height : image.height;
    table.set_xywh(row, mask_box(row_mask(table, row, image, codec), height));
  } else if (!table.quad_at(row).empty()) {
    table.set_xywh(row, box_from(quad_bounds(table.quad[row])));
  } else if (!table.pose(row).empty()) {
    table.set_xywh(row, box_of_pose(table.pose(row)));
  } else {
    fail("{}: there is no bbox, segmentation or keypoints; give one of them", table.where(row));
  }
}

// An unlabelled point lies at the origin, and says nothing of the object's extent.
Box labelled_extent(std::span<const double> pose) {
  std::vector<double> labelled;
  for (size_t i = 0; i < pose.size(); i += 3) {
    if (pose[i + 2] > 0) labelled.insert(labelled.end(), &pose[i], &pose[i] + 3);
  }
  return keypoint_box(labelled);
}

double plain_area(const Table& table, size_t row) {
  return table.quad_at(row).empty() ? table.xywh(row).area() : quad_area(table.quad[row]);
}

double pixels_of(const Table& table, size_t row, const ImageInfo& image, MaskCodec& codec) {
  if (table.mask[row].is_rle()) return table.mask[row].area;
  return mask_area(row_mask(table, row, image, codec));
}

}  // namespace

EdgeView row_mask(const Table& table, size_t row, const ImageInfo& image, MaskCodec& codec) {
  try {
    return table.has_mask(row) ? codec.expand(table.mask[row], image.height, image.width)
                               : codec.expand(table.xywh(row), image.height, image.width);
  } catch (const InvalidInput& error) {
    fail("{}: {}", table.where(row), error.what());
  }
}

std::span<const double> row_quad(const Table& table, size_t row) {
  if (!table.quad_at(row).empty()) return table.quad[row];
  if (!table.has_mask(row) || table.mask[row].is_rle()) return {};
  const std::span<const double> packed = table.mask[row].polygons();
  const std::span<const double> ring = packed.subspan(1);
  if (packed[0] != static_cast<double>(ring.size())) return {};
  const bool closed = ring.size() == kQuadNumbers + 2 && ring[8] == ring[0] && ring[9] == ring[1];
  return ring.size() == kQuadNumbers || closed ? ring.first(kQuadNumbers) : ring.first(0);
}

Box shown_box(const Table& table, size_t row, MaskCodec& codec) {
  if ((table.flags[row] & kNoBox) == 0) return table.xywh(row);
  if (!table.has_mask(row)) {
    if (!table.quad_at(row).empty()) return box_from(quad_bounds(table.quad[row]));
    // A detection's third numbers are confidences, and all of its points count.
    return table.score.empty() ? labelled_extent(table.pose(row)) : keypoint_box(table.pose(row));
  }
  const StoredMask& mask = table.mask[row];
  const ImageInfo& image = table.images[table.image[row]];
  if (mask.is_rle()) return mask_box(codec.expand(mask, mask.height, mask.width), mask.height);
  if (image.height > 0) return mask_box(row_mask(table, row, image, codec), image.height);
  std::vector<double> corners;
  for_each_ring(mask.polygons(), [&](std::span<const double> ring) {
    for (size_t i = 0; i + 1 < ring.size(); i += 2)
      corners.insert(corners.end(), {ring[i], ring[i + 1], 1});
  });
  return keypoint_box(corners);
}

double derived_area(const Table& table, size_t row, MaskCodec& codec) {
  const ImageInfo& image = table.images[table.image[row]];
  const bool drawable = table.has_mask(row) && (table.mask[row].is_rle() || image.height > 0);
  if (drawable) return pixels_of(table, row, image, codec);
  return table.quad_at(row).empty() ? shown_box(table, row, codec).area()
                                    : quad_area(table.quad[row]);
}

void complete_truth(Table& truth, size_t threads) {
  const bool no_areas = truth.area.empty();
  truth.area.resize(truth.size());
  for_each_row(truth, threads, [&](size_t row, MaskCodec& codec) {
    const ImageInfo& image = truth.images[truth.image[row]];
    if (!image.listed) return;
    if ((truth.flags[row] & kNoBox) != 0) derive_box(truth, row, image, codec, labelled_extent);
    if (!no_areas && (truth.flags[row] & kNoArea) == 0) return;
    const bool drawable = truth.has_mask(row) && (truth.mask[row].is_rle() || image.height > 0);
    truth.area[row] = drawable ? pixels_of(truth, row, image, codec) : plain_area(truth, row);
  });
}

void complete_detections(Table& found, const Table& truth, bool mask_area, size_t threads) {
  if (found.size() == 0) return;
  const bool first_has_box = (found.flags[0] & kNoBox) == 0;
  const bool by_mask = !found.mask.empty() && (mask_area || (!first_has_box && found.has_mask(0)));
  const bool by_pose = !by_mask && !first_has_box;
  const auto lacks_box = [](uint8_t flags) { return (flags & kNoBox) != 0; };
  if (!by_mask && !by_pose && std::none_of(found.flags.begin(), found.flags.end(), lacks_box))
    return;

  if (by_mask || by_pose) found.area.resize(found.size());
  const ImageInfo unknown;
  for_each_row(found, threads, [&](size_t row, MaskCodec& codec) {
    const uint32_t index = truth.image_ids.find(found.image_ids[found.image[row]]);
    const ImageInfo& image = index == kNone ? unknown : truth.images[index];
    if (by_pose && !found.pose(row).empty()) {
      if (row + 4 < found.size()) prefetch_values(found.pose(row + 4));
      found.set_xywh(row, keypoint_box(found.pose(row)));
    } else if (lacks_box(found.flags[row])) {
      derive_box(found, row, image, codec, keypoint_box);
    }
    if (by_mask || by_pose) {
      found.area[row] = by_mask && found.has_mask(row) ? pixels_of(found, row, image, codec)
                                                       : plain_area(found, row);
    }
  });
}

}  // namespace boresight::detail
