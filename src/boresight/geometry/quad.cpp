#include "boresight/geometry/quad.h"

#include <cmath>

namespace boresight::detail {
namespace {

struct Vertex {
  double x, y;
};
using Vertices = std::array<Vertex, 4>;

// Twice the signed area of the triangle.
double turn(Vertex a, Vertex b, Vertex c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

// Measured from a nearby `origin`, so that rounding does not grow with the image.
Vertices vertices_of(QuadView quad, Vertex origin) {
  Vertices v;
  for (size_t i = 0; i < 4; ++i) v[i] = {quad[2 * i] - origin.x, quad[2 * i + 1] - origin.y};
  return v;
}

double twice_area(const Vertices& v) { return turn(v[0], v[1], v[2]) + turn(v[0], v[2], v[3]); }

Vertices wound_positively(Vertices v) {
  if (twice_area(v) < 0) std::swap(v[1], v[3]);
  return v;
}

bool is_convex(const Vertices& v) {
  return std::min({turn(v[3], v[0], v[1]), turn(v[0], v[1], v[2]), turn(v[1], v[2], v[3]),
                   turn(v[2], v[3], v[0])}) > 0;
}

// Sutherland and Hodgman's clipping. `window` is convex and wound positively. The result is twice
// the signed area of the part of `shape` inside it, whether `shape` is convex or not.
double twice_area_inside(const Vertices& shape, std::span<const Vertex> window) {
  // A cut turns n vertices into at most 3n / 2: from 4 to 6, 9, 13 and 19.
  std::array<Vertex, 20> buffers[2];
  Vertex* from = buffers[0].data();
  Vertex* to = buffers[1].data();
  std::copy(shape.begin(), shape.end(), from);
  size_t count = shape.size();
  Vertex start = window.back();
  for (const Vertex end : window) {
    size_t kept = 0;
    Vertex p = from[count - 1];
    double p_side = turn(start, end, p);
    for (const Vertex q : std::span(from, count)) {
      const double q_side = turn(start, end, q);
      if ((p_side < 0 && q_side > 0) || (p_side > 0 && q_side < 0)) {
        // In this form, whole-number corners give exact crossings wherever a double can hold them.
        to[kept++] = {(q.x * p_side - p.x * q_side) / (p_side - q_side),
                      (q.y * p_side - p.y * q_side) / (p_side - q_side)};
      }
      if (q_side >= 0) to[kept++] = q;
      p = q;
      p_side = q_side;
    }
    if (kept < 3) return 0;
    std::swap(from, to);
    count = kept;
    start = end;
  }
  double sum = 0;
  for (size_t i = 2; i < count; ++i) sum += turn(from[0], from[i - 1], from[i]);
  return sum;
}

}  // namespace

Quad quad_of(const RotatedRect& rect) {
  const double cos = std::cos(rect.angle);
  const double sin = std::sin(rect.angle);
  const Vertex u{rect.w / 2 * cos, rect.w / 2 * sin};
  const Vertex v{-rect.h / 2 * sin, rect.h / 2 * cos};
  return {rect.cx - u.x - v.x, rect.cy - u.y - v.y, rect.cx + u.x - v.x, rect.cy + u.y - v.y,
          rect.cx + u.x + v.x, rect.cy + u.y + v.y, rect.cx - u.x + v.x, rect.cy - u.y + v.y};
}

Quad quad_of(const Corners& box) {
  return {box.x1, box.y1, box.x2, box.y1, box.x2, box.y2, box.x1, box.y2};
}

Corners quad_bounds(QuadView q) {
  return {std::min({q[0], q[2], q[4], q[6]}), std::min({q[1], q[3], q[5], q[7]}),
          std::max({q[0], q[2], q[4], q[6]}), std::max({q[1], q[3], q[5], q[7]})};
}

double quad_area(QuadView quad) { return std::abs(twice_area(vertices_of(quad, {0, 0}))) / 2; }

bool edges_cross(QuadView quad) {
  const Vertices v = vertices_of(quad, {0, 0});
  const auto cross = [](Vertex a, Vertex b, Vertex c, Vertex d) {
    return turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
  };
  return cross(v[0], v[1], v[2], v[3]) || cross(v[1], v[2], v[3], v[0]);
}

double quad_overlap(QuadView a, QuadView b) {
  const Vertex origin{a[0], a[1]};
  const Vertices shape = wound_positively(vertices_of(a, origin));
  const Vertices window = wound_positively(vertices_of(b, origin));
  if (is_convex(window)) return twice_area_inside(shape, window) / 2;
  // Any quadrilateral is the signed sum of two triangles.
  double sum = 0;
  for (size_t i = 1; i < 3; ++i) {
    const double sign = turn(window[0], window[i], window[i + 1]);
    if (sign > 0) sum += twice_area_inside(shape, std::array{window[0], window[i], window[i + 1]});
    if (sign < 0) sum -= twice_area_inside(shape, std::array{window[0], window[i + 1], window[i]});
  }
  return sum / 2;
}

// One of its sides lies along an edge of the convex hull, which joins two of the corners.
RotatedRect enclosing_rect(QuadView quad) {
  const Vertices v = vertices_of(quad, {quad[0], quad[1]});
  Vertex axis{1, 0};
  Corners extent{};
  double least = HUGE_VAL;
  for (size_t i = 0; i < 3; ++i) {
    for (size_t j = i + 1; j < 4; ++j) {
      const Vertex edge{v[j].x - v[i].x, v[j].y - v[i].y};
      const double length = std::sqrt(edge.x * edge.x + edge.y * edge.y);
      if (length == 0) continue;
      const Vertex unit{edge.x / length, edge.y / length};
      Quad turned;
      for (size_t k = 0; k < 4; ++k) {
        turned[2 * k] = v[k].x * unit.x + v[k].y * unit.y;
        turned[2 * k + 1] = v[k].y * unit.x - v[k].x * unit.y;
      }
      const Corners bounds = quad_bounds(turned);
      if (const double area = box_from(bounds).area(); area < least) {
        least = area;
        axis = unit;
        extent = bounds;
      }
    }
  }
  const double along = (extent.x1 + extent.x2) / 2;
  const double across = (extent.y1 + extent.y2) / 2;
  return {quad[0] + along * axis.x - across * axis.y, quad[1] + along * axis.y + across * axis.x,
          extent.x2 - extent.x1, extent.y2 - extent.y1, std::atan2(axis.y, axis.x)};
}

Gaussian::Gaussian(const RotatedRect& rect) : x(rect.cx), y(rect.cy), spread(rect.w * rect.h / 12) {
  const double along = rect.w * rect.w / 12;
  const double across = rect.h * rect.h / 12;
  const double cos = std::cos(rect.angle);
  const double sin = std::sin(rect.angle);
  xx = along * cos * cos + across * sin * sin;
  yy = along * sin * sin + across * cos * cos;
  xy = (along - across) * cos * sin;
}

double prob_iou(const Gaussian& a, const Gaussian& b) {
  constexpr double kAddend = 1e-7;
  if (a.spread <= 0 || b.spread <= 0) return 0;
  const double xx = a.xx + b.xx;
  const double yy = a.yy + b.yy;
  const double xy = a.xy + b.xy;
  const double dx = a.x - b.x;
  const double dy = a.y - b.y;
  const double determinant = std::max(xx * yy - xy * xy, 0.0);
  const double bhattacharyya =
      (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (4 * (determinant + kAddend)) +
      std::log(determinant / (4 * a.spread * b.spread + kAddend) + kAddend) / 2;
  return 1 - std::sqrt(1 - std::exp(-std::clamp(bhattacharyya, kAddend, 100.0)) + kAddend);
}

}  // namespace boresight::detail
