#include "boresight/formats/drawn_shapes.h"

#include <cmath>
#include <numbers>
#include <set>

#include "boresight/geometry/keypoints.h"

namespace boresight::detail {
namespace {

// "2" before "10", and "p2" before "p10".
bool is_earlier_name(const std::string& a, const std::string& b) {
  const auto key = [](const std::string& name) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    return std::tuple(name.substr(0, digits), name.size(), name);
  };
  return key(a) < key(b);
}

}  // namespace

Ring ellipse_ring(double x, double y, double radius_x, double radius_y) {
  // An edge of a polygon of n lies r (1 - cos(pi / n)), or about r pi^2 / 2 n^2, inside the circle.
  // A multiple of four corners gives it the ellipse's own box.
  const double needed = std::numbers::pi * std::sqrt(2 * std::max(radius_x, radius_y));
  const int corners = 4 * static_cast<int>(std::clamp(std::ceil(needed / 4), 4.0, 256.0));
  Ring ring;
  for (int i = 0; i < corners; ++i) {
    const double angle = 2 * std::numbers::pi * i / corners;
    ring.insert(ring.end(), {x + radius_x * std::cos(angle), y + radius_y * std::sin(angle)});
  }
  return ring;
}

Ring turned_ring(Ring ring, double x, double y, double degrees) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  for (size_t i = 0; i < ring.size(); i += 2) {
    const double across = ring[i] - x;
    const double down = ring[i + 1] - y;
    ring[i] = x + across * cosine - down * sine;
    ring[i + 1] = y + across * sine + down * cosine;
  }
  return ring;
}

Edges placed_patch(const DenseMask& patch, int64_t left, int64_t top, const ImageInfo& image) {
  const uint64_t pixels = uint64_t{image.width} * image.height;
  if (pixels == 0) fail("a mask needs its image's width and height; add them");
  if (pixels > kMaxMaskPixels) fail("a mask's image may have at most {} pixels", kMaxMaskPixels);
  const int64_t right = std::min<int64_t>(left + patch.width, image.width);
  const int64_t bottom = std::min<int64_t>(top + patch.height, image.height);
  Edges edges;
  for (int64_t x = std::max<int64_t>(left, 0); x < right; ++x) {
    for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
      if (patch.pixels[(y - top) * patch.row_stride + (x - left) * patch.column_stride] == 0)
        continue;
      const auto at = static_cast<uint32_t>(x * image.height + y);
      if (edges.empty() || edges.back() != at) edges.insert(edges.end(), {at, at});
      ++edges.back();
    }
  }
  return edges;
}

DrawnObjects::DrawnObjects(std::string source)
    : table_{.source = std::move(source),
             .row_noun = "object",
             .boxes_are_corners = true,
             .named_by_file = true} {}

void DrawnObjects::declare(const std::string& label, std::vector<std::string> keypoint_names) {
  CategoryInfo& category = table_.list_category(label);
  category.name = label;
  if (!keypoint_names.empty()) category.keypoint_names = std::move(keypoint_names);
}

void DrawnObjects::pass_over(const DrawnShape& shape, const std::string& kind) {
  omissions_.add(kind, [&] { return shape.place; });
}

std::vector<DrawnObjects::Parts> DrawnObjects::objects_among(std::span<const DrawnShape> shapes) {
  std::vector<Parts> objects;
  std::map<std::string, std::map<std::string, size_t>> groups;  // Objects, by group and label.
  for (const DrawnShape& shape : shapes) {
    if (!shape.unusable_kind.empty()) {
      pass_over(shape, str("Shapes of the kind {} passed over, since they enclose no object",
                           quote(shape.unusable_kind)));
    } else if (!shape.label.empty()) {
      const size_t object =
          shape.group.empty()
              ? objects.size()
              : groups[shape.group].try_emplace(shape.label, objects.size()).first->second;
      if (object == objects.size()) objects.emplace_back();
      objects[object].push_back(&shape);
    }
  }
  const auto is_several = [](const Parts& parts) {
    const auto boxes = std::ranges::count_if(parts, [](auto* s) { return s->box.has_value(); });
    return boxes > 1 ||
           std::ranges::count_if(parts, [](auto* s) { return !s->points.empty(); }) > 1;
  };
  std::vector<bool> several;
  for (const Parts& parts : objects) several.push_back(is_several(parts));
  for (const DrawnShape& shape : shapes) {
    if (!shape.label.empty() || !shape.unusable_kind.empty()) continue;
    const auto group = groups.find(shape.group);
    if (group != groups.end() && group->second.size() == 1 &&
        !several[group->second.begin()->second]) {
      objects[group->second.begin()->second].push_back(&shape);
    } else {
      pass_over(shape,
                "Points passed over, since a keypoint must share its group with just one object");
    }
  }
  std::vector<Parts> apart;
  for (size_t i = 0; i < objects.size(); ++i) {
    if (!several[i]) apart.push_back(objects[i]);
    for (size_t k = 0; several[i] && k < objects[i].size(); ++k) apart.push_back({objects[i][k]});
  }
  return apart;
}

StoredMask DrawnObjects::mask_of(const Parts& parts, const ImageInfo& image) {
  std::vector<double> packed;
  std::optional<Edges> pixels;
  for (const DrawnShape* part : parts) {
    if (part->pixels) pixels = mask_union(pixels.value_or(Edges()), *part->pixels);
    if (part->ring.empty()) continue;
    packed.push_back(static_cast<double>(part->ring.size()));
    packed.insert(packed.end(), part->ring.begin(), part->ring.end());
  }
  const StoredMask polygons =
      packed.empty() ? StoredMask{} : MaskCodec::store_polygons(packed, table_.arena);
  if (!pixels) return polygons;
  if (!packed.empty())
    pixels = mask_union(*pixels, codec_.expand(polygons, image.height, image.width));
  const std::vector<uint32_t> counts = counts_from_edges(*pixels, image.height * image.width);
  return codec_.store_counts(std::vector<double>(counts.begin(), counts.end()), image.height,
                             image.width, table_.arena);
}

void DrawnObjects::add_object(uint32_t image, const Parts& parts) {
  const DrawnShape& first = *parts[0];
  const ImageInfo& info = table_.images[image];
  std::optional<Corners> box;
  Ring corners;
  std::set<std::string_view> names;
  std::vector<DrawnPoint> points;
  for (const DrawnShape* part : parts) {
    if (part->box) box = part->box;
    corners.insert(corners.end(), part->ring.begin(), part->ring.end());
    if (part->pixels && !part->pixels->empty()) {
      const Corners c = corners_of(mask_box(*part->pixels, info.height));
      corners.insert(corners.end(), {c.x1, c.y1, c.x2, c.y2});
    }
    for (const DrawnPoint& point : part->points) {
      if (!names.insert(point.name).second)
        fail("{}: its object has two keypoints {}; remove one", part->place, quote(point.name));
      points.push_back(point);
    }
  }
  if (!box && corners.empty() && names.empty())
    return pass_over(first, "Masks passed over, since they have no pixel inside their image");
  if (!box && !corners.empty()) box = ring_extent(corners);
  try {
    table_.mask.push_back(mask_of(parts, info));
  } catch (const InvalidInput& error) {
    fail("{}: {}", first.place, error.what());
  }
  if (!points.empty()) points_[table_.size()] = std::move(points);
  declare(first.label);
  const Corners c = box.value_or(Corners{});
  table_.add_row(image, table_.category_ids.find(first.label), {c.x1, c.y1, c.x2, c.y2},
                 box ? 0 : kNoBox);
  table_.track.push_back(first.track);
  table_.line.push_back(first.line);
  joined_ += parts.size() > 1 ? 1 : 0;
}

void DrawnObjects::add_image(const Id& id, ImageInfo info, std::span<const DrawnShape> shapes) {
  info.listed = true;
  table_.list_image(id) = std::move(info);
  for (const Parts& parts : objects_among(shapes)) add_object(table_.image_ids.find(id), parts);
}

void DrawnObjects::store_poses() {
  std::map<uint32_t, std::set<std::string, decltype(&is_earlier_name)>> undeclared;
  for (const auto& [row, points] : points_) {
    const uint32_t category = table_.category[row];
    if (!table_.categories[category].keypoint_names.empty()) continue;
    auto& names = undeclared.try_emplace(category, is_earlier_name).first->second;
    for (const DrawnPoint& point : points) names.insert(point.name);
  }
  for (const auto& [category, names] : undeclared) {
    CategoryInfo& info = table_.categories[category];
    info.keypoint_names.assign(names.begin(), names.end());
    table_.notes.push_back(str("{}: the keypoints of {} are in order of name: {}.", table_.source,
                               quote(info.name), quote(joined(info.keypoint_names))));
  }
  table_.keypoints.resize(table_.size(), {});
  for (size_t row = 0; row < table_.size(); ++row) {
    const CategoryInfo& category = table_.categories[table_.category[row]];
    const std::vector<std::string>& names = category.keypoint_names;
    if (names.size() > kMaxDrawnKeypoints) {
      fail("{}: {} has {} kinds of keypoint, over the limit of {}", table_.source,
           quote(category.name), names.size(), kMaxDrawnKeypoints);
    }
    std::vector<double> pose(3 * names.size());
    for (const DrawnPoint& point : points_[row]) {
      const size_t place = std::ranges::find(names, point.name) - names.begin();
      if (place == names.size()) {
        fail("{}: {} is not among the keypoints of {}; add it to the skeleton", table_.where(row),
             quote(point.name), quote(category.name));
      }
      std::ranges::copy(std::array{point.x, point.y, point.visibility}, &pose[3 * place]);
    }
    table_.keypoints[row] = table_.arena.copy<double>(pose);
    if (!any_visible(pose)) table_.flags[row] |= kNoKeypoints;
  }
}

Table DrawnObjects::finish() && {
  if (!points_.empty()) store_poses();
  if (std::ranges::count(table_.mask, StoredMask::kAbsent, &StoredMask::form) ==
      std::ssize(table_.mask))
    table_.mask.clear();
  if (std::ranges::count(table_.track, 0U) == std::ssize(table_.track)) table_.track.clear();
  if (joined_ > 0) {
    table_.notes.push_back(str("{}: the shapes of a group are joined into one object, in {}.",
                               table_.source, counted(joined_, "case")));
  }
  omissions_.tell(table_.warnings);
  return std::move(table_);
}

}  // namespace boresight::detail
