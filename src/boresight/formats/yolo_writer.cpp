#include "boresight/formats/yolo_writer.h"

#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/quad.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

std::string fraction_fields(double x, double y, const ImageInfo& image) {
  // Adding zero turns -0 into 0.
  return str(" {:.8f} {:.8f}", x / image.width + 0.0, y / image.height + 0.0);
}

}  // namespace

void YoloWriter::lose(size_t row, std::string_view kind) {
  omissions_.add(kind, [&] { return table_.where(row); });
}

// Empty if the row has no mask, or one without pixels.
Ring YoloWriter::outline_of(size_t row, const ImageInfo& image) {
  if (!table_.has_mask(row)) return {};
  const StoredMask& mask = table_.mask[row];
  if (mask.is_rle() && (mask.height != image.height || mask.width != image.width)) {
    fail("{}: its mask is {} x {} pixels, but its image {} x {}; correct one of them",
         table_.where(row), mask.width, mask.height, image.width, image.height);
  }
  if (!mask.is_rle()) {
    std::vector<Ring> rings;
    for_each_ring(mask.polygons(), [&](std::span<const double> ring) {
      if (ring.size() >= 6) rings.emplace_back(ring.begin(), ring.end() - ring.size() % 2);
    });
    Ring joined = bridged_rings(rings);
    if (rings.size() <= 1) return joined;
    // Where parts overlap, one ring would have a hole. Those are traced from their pixels.
    const uint32_t area = mask_area(row_mask(table_, row, image, codec_));
    Ring packed = {static_cast<double>(joined.size())};
    packed.insert(packed.end(), joined.begin(), joined.end());
    if (mask_area(rasterizer_.rasterize(packed, image.height, image.width)) == area) return joined;
  }
  return bridged_rings(mask_outlines(row_mask(table_, row, image, codec_), image.height));
}

// Ultralytics discards a whole image for one coordinate that lies outside it.
Ring YoloWriter::clipped(size_t row, Ring ring, const ImageInfo& image) {
  constexpr double kRounding = 0.05;  // In pixels.
  const Corners bounds{0, 0, static_cast<double>(image.width), static_cast<double>(image.height)};
  const Corners extent = ring_extent(ring);
  ring = clipped_ring(std::move(ring), bounds);
  if (ring.empty() || !(box_from(ring_extent(ring)).area() > 0)) {
    lose(row, "Objects left out, since they have no area inside their image");
    return {};
  }
  if (std::max({-extent.x1, -extent.y1, extent.x2 - bounds.x2, extent.y2 - bounds.y2}) > kRounding)
    lose(row, "Objects clipped to their image");
  return ring;
}

// A rotated box must keep its four corners, so those outside move to the image's edge.
Ring YoloWriter::corners_inside(size_t row, Ring ring, const ImageInfo& image) {
  if (clipped(row, ring, image).empty()) return {};
  for (size_t i = 0; i < ring.size(); ++i)
    ring[i] = std::clamp<double>(ring[i], 0, i % 2 == 0 ? image.width : image.height);
  return ring;
}

std::string YoloWriter::pose_fields(size_t row, const ImageInfo& image) {
  const std::span<const double> pose = table_.pose(row);
  std::string fields;
  for (size_t i = 0; i < 3 * form_.keypoints; i += 3) {
    bool written = i < pose.size() && (form_.scored || pose[i + 2] > 0);
    if (written && !form_.scored &&
        (std::min(pose[i], pose[i + 1]) < 0 || pose[i] > image.width ||
         pose[i + 1] > image.height)) {
      lose(row, "Keypoints written as unlabelled, since they lie outside their image");
      written = false;
    }
    fields +=
        written ? fraction_fields(pose[i], pose[i + 1], image) + str(" {}", pose[i + 2]) : " 0 0 0";
  }
  return fields;
}

std::string YoloWriter::line(size_t row, size_t class_index) {
  const ImageInfo& image = table_.images[table_.image[row]];
  const bool rotated = form_.shape == YoloRowForm::kRotated;
  const bool as_polygon = rotated || form_.shape == YoloRowForm::kPolygons;
  if ((table_.flags[row] & kCrowd) != 0) {
    lose(row, "Crowds left out, since YOLO has none");
    return {};
  }
  const std::span<const double> quad = row_quad(table_, row);
  Ring ring = form_.shape == YoloRowForm::kPolygons ? outline_of(row, image) : Ring();
  const bool from_mask = !ring.empty() || (rotated && !quad.empty() && table_.quad_at(row).empty());
  if (as_polygon && ring.empty()) ring.assign(quad.begin(), quad.end());
  const bool from_box = ring.empty();
  const Box box = shown_box(table_, row, codec_);
  if (from_box && std::min(box.w, box.h) < 0) {
    lose(row, "Objects left out, since their width or height is negative");
    return {};
  }
  const Quad upright = quad_of(corners_of(box));
  if (from_box) ring.assign(upright.begin(), upright.end());
  if (!form_.scored) ring = rotated ? corners_inside(row, ring, image) : clipped(row, ring, image);
  if (ring.empty()) return {};

  if (as_polygon && from_box) lose(row, "Boxes written as polygons, for want of a closer shape");
  if (!as_polygon && !table_.quad_at(row).empty())
    lose(row, "Rotated boxes written as upright ones (`shapes=\"obb\"` keeps them)");
  if (table_.has_mask(row) && !from_mask && form_.shape != YoloRowForm::kPolygons)
    lose(row, "Masks left out (`shapes=\"segm\"` writes them)");
  if (form_.shape != YoloRowForm::kPoses && any_visible(table_.pose(row)))
    lose(row, "Poses left out (`shapes=\"keypoints\"` writes them)");
  if ((table_.flags[row] & kIgnore) != 0)
    lose(row, "Difficult or ignored objects written as ordinary ones");
  if (!table_.track.empty() && table_.track[row] != 0) lose(row, "Track ids left out");

  std::string text = std::to_string(class_index);
  if (as_polygon) {
    for (size_t i = 0; i < ring.size(); i += 2)
      text += fraction_fields(ring[i], ring[i + 1], image);
  } else {
    const Corners c = ring_extent(ring);
    text += fraction_fields((c.x1 + c.x2) / 2, (c.y1 + c.y2) / 2, image);
    text += fraction_fields(c.x2 - c.x1, c.y2 - c.y1, image);
    if (form_.shape == YoloRowForm::kPoses) text += pose_fields(row, image);
  }
  if (form_.scored) text += str(" {}", table_.score[row]);
  return text + '\n';
}

}  // namespace boresight::detail
