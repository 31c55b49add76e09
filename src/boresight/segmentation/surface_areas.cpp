#include "boresight/segmentation/surface_areas.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace boresight::detail {
namespace {

using Vector3 = std::array<double, 3>;
// Each triangle is its normal, as long as its area.
using Triangles = std::vector<Vector3>;

double area_of(const Triangles& triangles, const Vector3& spacing = {1, 1, 1}) {
  double area = 0;
  for (const Vector3& normal : triangles) {
    const Vector3 n = {normal[0] * spacing[1] * spacing[2], normal[1] * spacing[0] * spacing[2],
                       normal[2] * spacing[0] * spacing[1]};
    area += std::sqrt(n[0] * n[0] + n[1] * n[1] + n[2] * n[2]);
  }
  return area;
}

// Of the ways to fill a polygon that is not flat, the classic table takes the largest in area.
Triangles largest_filling(std::span<const Vector3> polygon) {
  Triangles best;
  for (size_t apex = 1; apex + 1 < polygon.size(); ++apex) {
    Triangles filling = largest_filling(polygon.first(apex + 1));
    for (const Vector3& rest : largest_filling(polygon.subspan(apex))) filling.push_back(rest);
    const auto side = [&](size_t corner, size_t axis) {
      return polygon[corner][axis % 3] - polygon[0][axis % 3];
    };
    Vector3& normal = filling.emplace_back();
    const size_t last = polygon.size() - 1;
    for (size_t i = 0; i < 3; ++i)
      normal[i] =
          (side(apex, i + 1) * side(last, i + 2) - side(apex, i + 2) * side(last, i + 1)) / 2;
    if (area_of(filling) > area_of(best) + 1e-9) best = std::move(filling);
  }
  return best;
}

// The surface wraps the corners of the rarer value, and never joins two across a face's diagonal.
// An edge of the cube is named by the bits of its two corners.
Triangles triangles_of(unsigned code) {
  if (std::popcount(code) > 4) code ^= 255;
  std::vector<std::array<unsigned, 2>> links;  // Two edges whose midpoints a face joins.
  for (unsigned face = 0; face < 6; ++face) {
    const unsigned base = face % 2 << face / 2;
    const unsigned u = 1U << (face / 2 + 1) % 3;
    const unsigned v = 1U << (face / 2 + 2) % 3;
    const std::array ring = {base, base | u, base | u | v, base | v};
    const auto corner = [&](size_t i) { return 1U << ring[i % 4]; };
    for (size_t i = 0; i < 4; ++i) {
      if ((code & corner(i)) != 0 || (code & corner(i + 1)) == 0) continue;
      size_t j = i + 1;
      while ((code & corner(j + 1)) != 0) ++j;
      links.push_back({corner(i) | corner(i + 1), corner(j) | corner(j + 1)});
    }
  }
  Triangles triangles;
  while (!links.empty()) {
    std::vector<Vector3> polygon;
    unsigned edge = links.front()[0];
    for (auto link = links.begin(); link != links.end();) {
      const unsigned a = std::countr_zero(edge);
      const unsigned b = std::bit_width(edge) - 1;
      const auto middle = [&](int bit) { return ((a >> bit & 1) + (b >> bit & 1)) / 2.0; };
      polygon.push_back({middle(2), middle(1), middle(0)});
      edge = (*link)[0] == edge ? (*link)[1] : (*link)[0];
      links.erase(link);
      link = std::find_if(links.begin(), links.end(),
                          [&](const auto& ends) { return ends[0] == edge || ends[1] == edge; });
    }
    for (const Vector3& triangle : largest_filling(polygon)) triangles.push_back(triangle);
  }
  return triangles;
}

}  // namespace

std::vector<double> block_areas(std::span<const double> spacing) {
  std::vector<double> areas;
  if (spacing.size() == 2) {
    const double down = spacing[0];
    const double across = spacing[1];
    const double cut = 0.5 * std::sqrt(down * down + across * across);
    areas = {0, cut, cut, across, cut, down, 2 * cut, cut};
    for (size_t code = 8; code < 16; ++code) areas.push_back(areas[15 - code]);
    return areas;
  }
  static const std::vector<Triangles> kBlocks = [] {
    std::vector<Triangles> blocks;
    for (unsigned code = 0; code < 256; ++code) blocks.push_back(triangles_of(code));
    return blocks;
  }();
  for (const Triangles& block : kBlocks)
    areas.push_back(area_of(block, {spacing[0], spacing[1], spacing[2]}));
  return areas;
}

}  // namespace boresight::detail
