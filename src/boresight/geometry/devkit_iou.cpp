// Each edge makes a signed triangle with the image's origin, and the 16 overlaps of those add up to
// the shapes'. The order of every operation matters here.
#include "boresight/geometry/devkit_iou.h"

#include <cmath>
#include <vector>

namespace boresight::detail {
namespace {

using Spot = std::array<double, 2>;
using Loop = std::vector<Spot>;

int rough_sign(double value) { return int{value > 1e-8} - int{value < -1e-8}; }

double side_of(const Spot& from, const Spot& to, const Spot& p) {
  return (to[0] - from[0]) * (p[1] - from[1]) - (p[0] - from[0]) * (to[1] - from[1]);
}

double shoelace(const Loop& loop) {
  double sum = 0;
  for (size_t i = 0; i < loop.size(); ++i) {
    const Spot& next = loop[(i + 1) % loop.size()];
    sum += loop[i][0] * next[1] - loop[i][1] * next[0];
  }
  return sum / 2;
}

Loop left_part(const Loop& loop, const Spot& from, const Spot& to) {
  Loop part;
  for (size_t i = 0; i < loop.size(); ++i) {
    const Spot& p = loop[i];
    const Spot& q = loop[(i + 1) % loop.size()];
    const double s = side_of(from, to, p);
    const double t = side_of(from, to, q);
    if (rough_sign(s) > 0) part.push_back(p);
    if (rough_sign(s) != rough_sign(t) && rough_sign(t - s) != 0)
      part.push_back({(p[0] * t - q[0] * s) / (t - s), (p[1] * t - q[1] * s) / (t - s)});
  }
  const auto coincide = [](const Spot& a, const Spot& b) {
    return rough_sign(a[0] - b[0]) == 0 && rough_sign(a[1] - b[1]) == 0;
  };
  part.erase(std::unique(part.begin(), part.end(), coincide), part.end());
  while (part.size() > 1 && coincide(part.back(), part.front())) part.pop_back();
  return part;
}

Loop positive_loop(QuadView q) {
  Loop loop = {{q[0], q[1]}, {q[2], q[3]}, {q[4], q[5]}, {q[6], q[7]}};
  if (shoelace(loop) < 0) std::ranges::reverse(loop);
  return loop;
}

// Wound positively. `sign` is multiplied by the way that the edge itself turns.
Loop triangle_of_edge(const Loop& loop, size_t edge, int& sign) {
  Loop triangle = {{0, 0}, loop[edge], loop[(edge + 1) % loop.size()]};
  const int turns = rough_sign(side_of(triangle[0], triangle[1], triangle[2]));
  if (turns < 0) std::swap(triangle[1], triangle[2]);
  sign *= turns;
  return triangle;
}

}  // namespace

double devkit_iou(QuadView object, QuadView detection) {
  const Loop first = positive_loop(object);
  const Loop second = positive_loop(detection);
  double overlap = 0;
  for (size_t pair = 0; pair < 16; ++pair) {
    int sign = 1;
    Loop shared = triangle_of_edge(first, pair / 4, sign);
    const Loop window = triangle_of_edge(second, pair % 4, sign);
    for (size_t i = 0; i < 3; ++i) shared = left_part(shared, window[i], window[(i + 1) % 3]);
    overlap += sign * std::abs(shoelace(shared));
  }
  return overlap / (std::abs(shoelace(first)) + std::abs(shoelace(second)) - overlap);
}

}  // namespace boresight::detail
