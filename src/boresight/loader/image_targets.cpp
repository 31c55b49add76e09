#include "boresight/loader/image_targets.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/geometry/outline.h"
#include "boresight/geometry/quad.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

constexpr double kRoundingSlack = 1e-6;  // Pixels.

Corners frame_of(ImageSize size) { return {0, 0, 1.0 * size.width, 1.0 * size.height}; }

Corners common_part(const Corners& a, const Corners& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

bool lies_within(const Corners& part, const Corners& whole) {
  return std::min({part.x1 - whole.x1, part.y1 - whole.y1, whole.x2 - part.x2,
                   whole.y2 - part.y2}) >= -kRoundingSlack;
}

// Positive or negative, by the way that the ring runs.
double signed_area(const Ring& ring) {
  double twice = 0;
  for (size_t i = 0, last = ring.size() - 2; i < ring.size(); last = i, i += 2)
    twice += ring[last] * ring[i + 1] - ring[i] * ring[last + 1];
  return twice / 2;
}

// The points that bound the part of a shape inside `frame`. Clipping a concave ring as a whole
// would not do, for that leaves edges along the frame where the shape is not.
Ring bounding_points(std::span<const Ring> rings, const Corners& frame) {
  const Quad corners = quad_of(frame);
  std::array<bool, 4> covered{};
  Ring points;
  for (const Ring& ring : rings) {
    for (size_t i = 0, last = ring.size() - 2; i < ring.size(); last = i, i += 2) {
      const std::array edge = {ring[last], ring[last + 1], ring[i], ring[i + 1]};
      const Corners extent = ring_extent(edge);
      if (lies_within(extent, frame)) {
        points.insert(points.end(), edge.begin(), edge.end());
      } else if (const Corners part = common_part(extent, frame);
                 part.x1 <= part.x2 && part.y1 <= part.y2) {
        const Ring inside = clipped_ring({edge.begin(), edge.end()}, frame);
        points.insert(points.end(), inside.begin(), inside.end());
      }
      for (size_t k = 0; k < 4; ++k) {
        const double y = corners[2 * k + 1];
        if ((edge[1] > y) == (edge[3] > y)) continue;
        const double x = edge[0] + (y - edge[1]) / (edge[3] - edge[1]) * (edge[2] - edge[0]);
        if (x > corners[2 * k]) covered[k] = !covered[k];
      }
    }
  }
  for (size_t k = 0; k < 4; ++k) {
    if (covered[k]) points.insert(points.end(), {corners[2 * k], corners[2 * k + 1]});
  }
  return points;
}

// The rectangle around `points` that has the angle of `quad`.
Ring rectangle_along(QuadView quad, const Ring& points) {
  const double angle = enclosing_rect(quad).angle;
  const Affine turn = {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0};
  return turn.of(quad_of(ring_extent(turn.inverse().of(points))));
}

void paint_mask(EdgeView edges, ImageSize size, uint8_t* pixels) {
  const auto height = static_cast<uint32_t>(size.height);
  for (size_t i = 0; i < edges.size(); i += 2) {
    for (uint32_t at = edges[i]; at < edges[i + 1];) {
      const uint32_t x = at / height;
      const uint32_t end = std::min(edges[i + 1], (x + 1) * height);
      for (; at < end; ++at) pixels[size_t{at - x * height} * size.width + x] = 1;
    }
  }
}

}  // namespace

EdgeView TargetBuilder::mask_of(uint32_t row, ImageSize size) {
  const ImageInfo canvas = {.width = static_cast<uint32_t>(size.width),
                            .height = static_cast<uint32_t>(size.height)};
  const StoredMask& mask = index_.table.mask[row];
  if (mask.is_rle() && (mask.width != canvas.width || mask.height != canvas.height)) {
    fail("{}: the mask is {} x {} pixels, but the image is {} x {}. Make it at the image's size.",
         index_.table.where(row), mask.width, mask.height, size.width, size.height);
  }
  return row_mask(index_.table, row, canvas, codec_);
}

// The finest shape that the annotation has, or nothing if that is its box.
std::vector<Ring> TargetBuilder::outline_of(uint32_t row, ImageSize size) {
  const Table& table = index_.table;
  std::vector<Ring> rings;
  if (const QuadView quad = row_quad(table, row);
      !quad.empty() && (index_.shape == ShapeColumn::kQuad || !table.has_mask(row))) {
    rings.emplace_back(quad.begin(), quad.end());
  } else if (table.has_mask(row) && !table.mask[row].is_rle()) {
    for_each_ring(table.mask[row].polygons(), [&](std::span<const double> ring) {
      if (ring.size() >= 6) rings.emplace_back(ring.begin(), ring.end() - std::ssize(ring) % 2);
    });
  } else if (table.has_mask(row) && std::cmp_equal(table.mask[row].height, size.height) &&
             std::cmp_equal(table.mask[row].width, size.width)) {
    rings = mask_outlines(mask_of(row, size), size.height);
  }
  if (index_.shape == ShapeColumn::kQuad) return rings;
  // A box may also hold what is hidden, or a mask may be a mere placeholder.
  const Ring points = bounding_points(rings, frame_of(size));
  const Box box = box_from(common_part(table.corners(row), frame_of(size)));
  if (points.empty() || box_iou(box_from(ring_extent(points)), box) < 0.7) rings.clear();
  return rings;
}

void TargetBuilder::add_fractions(std::span<const double> points, std::vector<float>& out) const {
  for (size_t i = 0; i < points.size(); ++i)
    out.push_back(static_cast<float>(points[i] / (i % 2 == 0 ? input_.width : input_.height)));
}

void TargetBuilder::add_pose(uint32_t row, ImageSize size, const Affine& placement) {
  const std::span<const double> pose = index_.table.pose(row);
  for (size_t k = 0; k < index_.keypoints; ++k) {
    const size_t at = 3 * (placement.determinant() < 0 ? index_.options.flip_idx[k] : k);
    if (at + 2 < pose.size() && pose[at + 2] > 0) {
      const auto [x, y] = placement(pose[at], pose[at + 1]);
      const bool in_view =
          lies_within({x, y, x, y}, frame_of(input_)) &&
          lies_within({pose[at], pose[at + 1], pose[at], pose[at + 1]}, frame_of(size));
      if (in_view || !*index_.options.augment) {
        add_fractions(std::array{x, y}, target_.keypoints);
        target_.keypoints.push_back(static_cast<float>(pose[at + 2]));
        continue;
      }
    }
    target_.keypoints.resize(target_.keypoints.size() + 3);
  }
}

void TargetBuilder::add_object(uint32_t row, ImageSize size, const Affine& placement) {
  const Table& table = index_.table;
  const Corners frame = frame_of(input_);
  const Corners given = common_part(table.corners(row), frame_of(size));
  if (given.x1 >= given.x2 || given.y1 >= given.y2) return;
  const Ring corners = placement.of(quad_of(given));
  Corners box = common_part(ring_extent(corners), frame);
  if (box.x1 >= box.x2 || box.y1 >= box.y2) return;

  // Once a box is turned or cut, its corners no longer say where the object is.
  const bool augmented = *index_.options.augment;
  Ring visible;
  bool is_cut = false;
  if (augmented && !(placement.is_upright() && lies_within(ring_extent(corners), frame))) {
    std::vector<Ring> rings = outline_of(row, size);
    for (Ring& ring : rings) ring = placement.of(clipped_ring(std::move(ring), frame_of(size)));
    std::erase_if(rings, [](const Ring& ring) { return ring.empty(); });
    if (rings.empty()) rings.push_back(corners);
    double whole = 0;
    double in_view = 0;
    for (const Ring& ring : rings) {
      whole += std::abs(signed_area(ring));
      in_view += std::abs(signed_area(clipped_ring(ring, frame)));
    }
    visible = bounding_points(rings, frame);
    if (visible.empty() || in_view + kRoundingSlack < min_visible_ * whole) return;
    is_cut = in_view + kRoundingSlack < whole;
    box = common_part(ring_extent(visible), box);
  }
  if (augmented && std::min(box.x2 - box.x1, box.y2 - box.y1) < 1) return;

  if (index_.shape == ShapeColumn::kMask) {
    Edges mask = warp_mask(mask_of(row, size), size, placement, input_);
    if (augmented && mask.empty()) return;
    masks_.push_back(std::move(mask));
  } else if (index_.shape == ShapeColumn::kQuad) {
    Ring quad = placement.of(row_quad(table, row));
    if (is_cut) {
      quad = rectangle_along(quad, visible);
    } else if (placement.determinant() < 0) {  // The corners keep their way round.
      std::swap_ranges(&quad[2], &quad[4], &quad[6]);
    }
    add_fractions(quad, target_.rotated_boxes);
  } else if (index_.shape == ShapeColumn::kKeypoints) {
    add_pose(row, size, placement);
  }
  add_fractions(std::array{box.x1, box.y1, box.x2, box.y2}, target_.boxes_xyxy);
  target_.labels.push_back(index_.label_of[table.category[row]]);
}

void TargetBuilder::add(size_t sample, ImageSize size, const Affine& placement) {
  for (const uint32_t row : index_.rows[sample]) add_object(row, size, placement);
}

ClipTarget TargetBuilder::finish(size_t sample, ImageSize size) && {
  target_.frame_id = index_.file(sample).id;
  target_.frame_size = size;
  target_.masks.resize(masks_.size() * input_.area());
  for (size_t i = 0; i < masks_.size(); ++i)
    paint_mask(masks_[i], input_, &target_.masks[i * input_.area()]);
  return std::move(target_);
}

}  // namespace boresight::detail
