#include "boresight/dataset/mirrored_keypoints.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"

namespace boresight::detail {
namespace {

std::vector<size_t> described_partners(const std::filesystem::path& origin, size_t points) {
  const std::filesystem::path file = is_description(origin) ? origin : nearest_description(origin);
  if (!is_yaml(file)) return {};
  const YamlNode root = read_description(file);
  const YamlNode* const list = root.find("flip_idx");
  if (list == nullptr || (list->items.empty() && list->text.empty())) return {};
  const std::string place = str("{}: line {}: flip_idx", printable(file.native()), list->line);
  std::vector<size_t> partners;
  for (const YamlNode& item : list->items) {
    const double value = parse_number(item.text, place);
    if (value < 0 || value >= static_cast<double>(points) || value != std::floor(value))
      fail("{} has {}; the keypoints count from 0 to {}", place, value, points - 1);
    partners.push_back(static_cast<size_t>(value));
  }
  check_partners(partners, points, place);
  return partners;
}

}  // namespace

std::vector<size_t> mirrored_keypoints(const std::vector<std::string>& names) {
  std::vector<size_t> partners;
  bool any = false;
  for (std::string name : names) {
    if (const size_t left = name.find("left"); left != std::string::npos) {
      name.replace(left, 4, "right");
      any = true;
    } else if (const size_t right = name.find("right"); right != std::string::npos) {
      name.replace(right, 5, "left");
    }
    partners.push_back(std::ranges::find(names, name) - names.begin());
    if (partners.back() == names.size()) return {};
  }
  return any ? partners : std::vector<size_t>();
}

void check_partners(std::span<const size_t> partners, size_t points, std::string_view source) {
  if (partners.size() != points) {
    fail("{} has {}, but there are {}; give a partner for each", source,
         counted(partners.size(), "number"), counted(points, "keypoint"));
  }
  for (size_t k = 0; k < points; ++k) {
    if (partners[k] < points && partners[partners[k]] == k) continue;
    fail(
        "{} gives keypoint {} the partner {}, but not the reverse. Count them from 0, and pair "
        "a point without a partner with itself",
        source, k, partners[k]);
  }
}

std::vector<size_t> find_partners(const Table& truth, size_t points) {
  if (truth.named_by_file && !truth.origin.empty()) {
    if (auto partners = described_partners(truth.origin, points); !partners.empty())
      return partners;
  }
  std::vector<size_t> agreed;
  for (const CategoryInfo& category : truth.categories) {
    if (category.keypoint_names.empty()) continue;
    std::vector<size_t> partners = mirrored_keypoints(category.keypoint_names);
    if (partners.size() != points || (!agreed.empty() && partners != agreed)) return {};
    agreed = std::move(partners);
  }
  return agreed;
}

}  // namespace boresight::detail
