#include "boresight/infer/head_shapes.h"

#include <algorithm>

#include "boresight/geometry/outline.h"

namespace boresight::detail {
namespace {

// Adds a step to `found.add_shapes`: `step(candidate, row, view, image, rows)` for each row.
void for_each_kept(Candidates& found, auto step) {
  found.add_shapes = [earlier = std::move(found.add_shapes), step = std::move(step)](
                         std::span<const uint32_t> kept, const View& view, ImageSize image,
                         Table& rows) {
    if (earlier) earlier(kept, view, image, rows);
    for (size_t row = 0; row < kept.size(); ++row) step(kept[row], row, view, image, rows);
  };
}

void require_finite(std::span<const float> values, const char* what) {
  int bad = 0;
  for (const float value : values) bad |= int{!(std::abs(value) < 1e18F)};
  if (bad != 0) fail("the model gives {} that is not finite; check its weights", what);
}

// One axis of a mask: the image's pixels [first, end), and where their centres lie on the grid.
struct MaskAxis {
  int first, end;
  double slope, offset;
  int low, count;  // The grid's cells that they need.

  // `image_at` has the image's coordinates of the grid's two ends.
  MaskAxis(double from, double to, int start, int length, std::array<double, 2> image_at, int cells)
      : first(static_cast<int>(std::clamp<double>(from, start, start + length))),
        end(static_cast<int>(std::clamp<double>(to, first, start + length))),
        slope(cells / (image_at[1] - image_at[0])),
        offset((0.5 - image_at[0]) * slope - 0.5) {
    // Cells that hold only padding have no say at the image's edge.
    const double one_end = (start - image_at[0]) * slope;
    const double other_end = one_end + length * slope;
    const double least = std::clamp<double>(std::min(one_end, other_end) + 1e-6, 0, cells - 1);
    const double most = std::clamp<double>(std::max(one_end, other_end) - 1e-6, least, cells - 1);
    const auto cell = [&](double at) { return static_cast<int>(std::clamp(at, least, most)); };
    low = cell(std::min(at(first), at(end - 1)));
    count = cell(std::max(at(first), at(end - 1)) + 1) - low + 1;
  }

  [[nodiscard]] double at(int pixel) const { return slope * pixel + offset; }
};

// Down a column of the image, the interpolated field is linear between the grid's rows. So it is
// enough to find where it crosses the level, and no pixel is visited.
Edges trace_mask(const MaskField& field, size_t source, const MaskAxis& across,
                 const MaskAxis& down, uint32_t height) {
  Edges edges;
  if (across.first == across.end || down.first == down.end) return edges;
  const size_t rows = down.count;
  std::vector<float> window(rows * across.count);
  field.fill(source, {across.low, down.low, across.count, down.count}, window.data());
  require_finite(window, "a mask");
  std::vector<float> columns(window.size());
  for (size_t r = 0; r < rows; ++r) {
    for (int c = 0; c < across.count; ++c)
      columns[c * rows + r] = window[r * across.count + c] - field.level;
  }
  std::vector<float> line(rows);
  for (int x = across.first; x < across.end; ++x) {
    const double at = std::clamp<double>(across.at(x) - across.low, 0, across.count - 1);
    const auto left = static_cast<size_t>(at);
    const auto share = static_cast<float>(at - static_cast<double>(left));
    const float* const a = &columns[left * rows];
    const float* const b = share > 0 ? a + rows : a;
    for (size_t r = 0; r < rows; ++r) line[r] = a[r] + share * (b[r] - a[r]);
    const auto toggle = [&](double y) {
      const uint32_t edge =
          x * height + static_cast<uint32_t>(std::clamp<double>(y, down.first, down.end));
      if (!edges.empty() && edges.back() >= edge) {
        edges.pop_back();
      } else {
        edges.push_back(edge);
      }
    };
    bool inside = line[0] > 0;
    if (inside) toggle(down.first);
    for (size_t r = 1; r < rows; ++r) {
      if ((line[r] > 0) == inside) continue;
      inside = !inside;
      const double cell = static_cast<double>(down.low + r - 1) +
                          double{line[r - 1]} / (double{line[r - 1]} - line[r]);
      const double y = (cell - down.offset) / down.slope;
      toggle(inside ? std::floor(y) + 1 : std::ceil(y));
    }
    if (inside) toggle(down.end);
  }
  return edges;
}

StoredMask stored_runs(EdgeView edges, uint32_t height, uint32_t width, Arena& arena) {
  return {arena.copy(edges).data(),
          static_cast<uint32_t>(edges.size()),
          StoredMask::kEdges,
          height,
          width,
          mask_area(edges),
          edges.empty() ? 0 : edges.front(),
          edges.empty() ? 0 : edges.back()};
}

Edges clipped_runs(const StoredMask& mask, const Corners& part) {
  const auto top = static_cast<uint32_t>(part.y1);
  const auto bottom = static_cast<uint32_t>(part.y2);
  const EdgeView edges = mask.edges();
  Edges inside;
  for (size_t i = 0; i < edges.size(); i += 2) {
    const uint32_t end =
        std::min((edges[i + 1] - 1) / mask.height + 1, static_cast<uint32_t>(part.x2));
    for (uint32_t x = std::max(edges[i] / mask.height, static_cast<uint32_t>(part.x1)); x < end;
         ++x) {
      const uint32_t from = std::max(edges[i], x * mask.height + top);
      const uint32_t to = std::min(edges[i + 1], x * mask.height + bottom);
      if (from < to) inside.insert(inside.end(), {from, to});
    }
  }
  return inside;
}

double ring_area(const Ring& ring) {
  double twice = 0;
  for (size_t i = 0, last = ring.size() - 2; i < ring.size(); last = i, i += 2)
    twice += ring[last] * ring[i + 1] - ring[i] * ring[last + 1];
  return std::abs(twice) / 2;
}

// Measured from the centre of `frame`, along its sides.
Ring in_frame_of(Ring ring, const RotatedRect& frame) {
  const double cos = std::cos(frame.angle);
  const double sin = std::sin(frame.angle);
  for (size_t i = 0; i < ring.size(); i += 2) {
    const double x = ring[i] - frame.cx;
    const double y = ring[i + 1] - frame.cy;
    ring[i] = x * cos + y * sin;
    ring[i + 1] = y * cos - x * sin;
  }
  return ring;
}

// It has the angle of the largest piece.
Quad rotated_box_around(const Table& from, std::span<const uint32_t> pieces) {
  const uint32_t largest =
      std::ranges::max(pieces, {}, [&](uint32_t i) { return quad_area(from.quad[i]); });
  const RotatedRect frame = enclosing_rect(from.quad[largest]);
  Ring corners;
  for (const uint32_t i : pieces)
    corners.insert(corners.end(), from.quad[i].begin(), from.quad[i].end());
  const Box box = box_from(ring_extent(in_frame_of(corners, frame)));
  const Ring centre = in_frame_of({box.x + box.w / 2, box.y + box.h / 2}, {.angle = -frame.angle});
  return quad_of(
      RotatedRect{frame.cx + centre[0], frame.cy + centre[1], box.w, box.h, frame.angle});
}

}  // namespace

void add_masks(Candidates& found, MaskField field) {
  const bool drop_empty = field.drop_empty;
  for_each_kept(found, [field = std::move(field), sources = found.sources](
                           uint32_t i, size_t row, const View& view, ImageSize image, Table& rows) {
    if (image.area() > kMaxMaskPixels)
      fail("a mask cannot have more than {} pixels; cut the image up", kMaxMaskPixels);
    const Box box = rows.xywh(row);
    const auto margin = [&](double side) { return field.margin > 0 ? field.margin * side + 2 : 0; };
    const auto [x1, y1] = view.image_from_input(0, 0);
    const auto [x2, y2] = view.image_from_input(view.input.width, view.input.height);
    const auto pixel = [&](double at) {
      return field.crop_by_corner ? std::ceil(at - 1e-3) : std::round(at);
    };
    const MaskAxis across(pixel(box.x - margin(box.w)), pixel(box.x + box.w + margin(box.w)),
                          view.source.left, view.source.width, {x1, x2}, field.grid.width);
    const MaskAxis down(pixel(box.y - margin(box.h)), pixel(box.y + box.h + margin(box.h)),
                        view.source.top, view.source.height, {y1, y2}, field.grid.height);
    rows.mask.push_back(stored_runs(trace_mask(field, sources[i], across, down, image.height),
                                    image.height, image.width, rows.arena));
  });
  if (!drop_empty) return;
  found.add_shapes = [add = std::move(found.add_shapes)](std::span<const uint32_t> kept,
                                                         const View& view, ImageSize image,
                                                         Table& rows) {
    add(kept, view, image, rows);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (rows.mask[row].area == 0) rows.image[row] = kNone;
    }
    rows.drop_marked_rows();
  };
}

void add_dense_masks(Candidates& found, const Tensor& masks, float margin) {
  const ImageSize grid = {static_cast<int>(masks.shape.back()),
                          static_cast<int>(masks.shape[masks.shape.size() - 2])};
  const auto fill = [masks, grid](size_t source, const PixelRect& window, float* out) {
    for (size_t y = window.top; std::cmp_less(y, window.top + window.height); ++y)
      out = std::copy_n(&masks.values[source * grid.area() + y * grid.width + window.left],
                        window.width, out);
  };
  add_masks(found, {grid, 0.5F, fill, margin});
}

void add_poses(Candidates& found, size_t points,
               std::function<std::array<float, 3>(size_t, size_t)> point) {
  for_each_kept(
      found, [points, point = std::move(point), sources = found.sources](
                 uint32_t i, size_t /*row*/, const View& view, ImageSize /*image*/, Table& rows) {
        const std::span<double> pose = rows.arena.allocate<double>(3 * points);
        for (size_t k = 0; k < points; ++k) {
          const std::array<float, 3> given = point(sources[i], k);
          require_finite(given, "a keypoint");
          std::ranges::copy(view.image_from_input(given[0], given[1]), &pose[3 * k]);
          pose[3 * k + 2] = given[2];
        }
        rows.keypoints.emplace_back(pose);
      });
}

void add_dense_poses(Candidates& found, const Tensor& keypoints) {
  const size_t points = keypoints.shape[1];
  add_poses(found, points, [keypoints, points](size_t source, size_t k) {
    const float* v = &keypoints.values[3 * (source * points + k)];
    return std::array{v[0], v[1], v[2]};
  });
}

void rotate_candidates(Candidates& found, const std::function<float(size_t)>& angle) {
  std::vector<RotatedRect> rects;
  std::vector<Gaussian> gaussians;
  for (size_t i = 0; i < found.boxes.size(); ++i) {
    const float turn = angle(found.sources[i]);
    require_finite({&turn, 1}, "an angle");
    Xyxy& xyxy = found.boxes[i].xyxy;
    const Box box = box_from({xyxy[0], xyxy[1], xyxy[2], xyxy[3]});
    rects.push_back({box.x + box.w / 2, box.y + box.h / 2, box.w, box.h, turn});
    gaussians.emplace_back(rects.back());
    const auto [x1, y1, x2, y2] = quad_bounds(quad_of(rects.back()));
    xyxy = {static_cast<float>(x1), static_cast<float>(y1), static_cast<float>(x2),
            static_cast<float>(y2)};
  }
  found.overlap = [all = std::move(gaussians)](uint32_t a, uint32_t b) {
    return prob_iou(all[a], all[b]);
  };
  for_each_kept(found, [rects = std::move(rects)](uint32_t i, size_t /*row*/, const View& view,
                                                  ImageSize /*image*/, Table& rows) {
    Quad quad = quad_of(rects[i]);
    for (size_t k = 0; k < kQuadNumbers; k += 2)
      std::ranges::copy(view.image_from_input(quad[k], quad[k + 1]), &quad[k]);
    rows.quad.emplace_back(rows.arena.copy<double>(quad));
  });
}

void swap_mirrored_keypoints(Table& rows, std::span<const int> partners) {
  static constexpr std::array kCoco = {0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15};
  if (partners.empty()) partners = kCoco;
  for (std::span<const double>& pose : rows.keypoints) {
    const size_t points = pose.size() / 3;
    if (partners.size() != points || std::cmp_greater_equal(std::ranges::max(partners), points)) {
      fail("the model has {}; to mirror them, give each one's partner, from 0, as `flip_keypoints`",
           counted(points, "keypoint"));
    }
    const std::span<double> swapped = rows.arena.allocate<double>(pose.size());
    for (size_t k = 0; k < points; ++k)
      std::copy_n(&pose[size_t{3} * partners[k]], 3, &swapped[3 * k]);
    pose = swapped;
  }
}

void clip_keypoints(Table& rows, ImageSize image) {
  for (std::span<const double>& pose : rows.keypoints) {
    const std::span<double> clipped = rows.arena.copy(pose);
    for (size_t k = 0; k < pose.size(); k += 3) {
      clipped[k] = std::clamp<double>(pose[k], 0, image.width);
      clipped[k + 1] = std::clamp<double>(pose[k + 1], 0, image.height);
    }
    pose = clipped;
  }
}

double rotated_iou_within(QuadView a, QuadView b, const Corners& part) {
  if (part.x2 <= part.x1 || part.y2 <= part.y1) return 0;
  const Ring first = clipped_ring({a.begin(), a.end()}, part);
  const RotatedRect frame = enclosing_rect(b);
  const double shared = ring_area(clipped_ring(
      in_frame_of(first, frame), {-frame.w / 2, -frame.h / 2, frame.w / 2, frame.h / 2}));
  if (shared <= 0) return 0;
  return shared / (ring_area(first) + ring_area(clipped_ring({b.begin(), b.end()}, part)) - shared);
}

double mask_iou_within(const StoredMask& a, const StoredMask& b, const Corners& part) {
  const Edges first = clipped_runs(a, part);
  const Edges second = clipped_runs(b, part);
  return mask_iou(mask_overlap(first, second), mask_area(first), mask_area(second), false);
}

void join_shapes(const Table& from, std::span<const uint32_t> pieces, Table& to, size_t row) {
  if (from.has_mask(pieces[0])) {
    Edges edges;
    for (const uint32_t i : pieces) edges = mask_union(edges, from.mask[i].edges());
    to.mask[row] =
        stored_runs(edges, from.mask[pieces[0]].height, from.mask[pieces[0]].width, to.arena);
  }
  if (!from.pose(pieces[0]).empty()) {
    const std::span<double> pose = to.arena.copy(from.pose(pieces[0]));
    for (const uint32_t i : pieces) {
      const std::span<const double> other = from.pose(i);
      for (size_t k = 0; k < std::min(pose.size(), other.size()); k += 3) {
        if (other[k + 2] > pose[k + 2]) std::copy_n(&other[k], 3, &pose[k]);
      }
    }
    to.keypoints[row] = pose;
  }
  if (from.quad.empty()) return;
  to.quad[row] = pieces.size() == 1 ? from.quad[pieces[0]]
                                    : to.arena.copy<double>(rotated_box_around(from, pieces));
}

}  // namespace boresight::detail
