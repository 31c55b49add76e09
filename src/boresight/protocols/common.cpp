#include "boresight/protocols/common.h"

#include <fcntl.h>

#include <algorithm>

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/formats/box_files.h"

namespace boresight::detail {

SettingSpec iou_threshold_setting() {
  return {"iou_threshold", SettingSpec::kNumber, "The IoU that a match needs (default: 0.5)"};
}

double iou_threshold_from(const Settings& settings) {
  const double threshold = setting(settings, "iou_threshold", 0.5);
  if (threshold < 0 || threshold > 1)
    fail("`iou_threshold` is {}; it must be from 0 to 1", threshold);
  return threshold;
}

CocoReading reading_for(const ShapeKind& kind, size_t threads, bool masks_too) {
  return {.masks = masks_too || kind.column == ShapeColumn::kMask,
          .keypoints = kind.column == ShapeColumn::kKeypoints,
          .threads = threads,
          .quads = kind.column == ShapeColumn::kQuad};
}

SettingSpec image_set_setting() {
  return {"image_set", SettingSpec::kPath, "Score only the images in this list, one on each line"};
}

void keep_image_set(Table& truth, const Settings& settings) {
  const auto path = setting<std::string>(settings, "image_set");
  if (path.empty()) return;
  IdIndex chosen;
  for (const std::string& name : read_name_list(path)) chosen.intern(name);
  IdIndex known;
  for (const Id& id : truth.image_ids.ids()) known.intern(id.str());
  for (const Id& id : chosen.ids()) {
    if (known.find(id) != kNone) continue;
    fail("{}: image {} is not in {}; check that both are of the same year and split",
         printable(path), show(id), truth.source);
  }
  truth.rename_images([&](const Id& id) {
    return chosen.find(id.str()) == kNone ? std::nullopt : std::optional(id);
  });
}

void forget_categories(Table& found) {
  found.rename_categories([](const Id&) { return kClassless; });
}

bool in_fractions(const Table& table) {
  const auto small = [](const auto& box) {
    return std::max({box[0], box[1], box[2], box[3]}) <= 2;
  };
  return table.size() > 0 && std::all_of(table.box.begin(), table.box.end(), small);
}

std::vector<std::string> check_pixels(const Truth& truth) {
  if (!in_fractions(truth.table)) return {};
  return {
      str("{}: the boxes look like fractions of the image, but this protocol adds a pixel to each "
          "side, so nearly all will overlap. Give them in pixels.",
          truth.table.source)};
}

void warn_about_cap(const Truth& truth, size_t cap, bool by_category,
                    std::vector<std::string>& warnings, std::string_view advice) {
  size_t crowded = 0;
  size_t most = 0;
  size_t fullest = 0;
  for (size_t slot = 0; slot < truth.catalog.images.size(); ++slot) {
    if (truth.objects[slot].size() <= cap) continue;
    std::map<uint32_t, size_t> counts;
    size_t top = 0;
    for (const uint32_t row : truth.objects[slot]) {
      if ((truth.table.flags[row] & kCrowd) == 0 && truth.category_of(row) != kNone)
        top = std::max(top, ++counts[by_category ? truth.category_of(row) : 0]);
    }
    crowded += top > cap ? 1 : 0;
    if (top > most) fullest = slot;
    most = std::max(most, top);
  }
  if (crowded == 0) return;
  warnings.push_back(
      str("{}: image {} has {} objects{}, but only {} detections count, so even a perfect model "
          "misses some ({} like it). {}",
          truth.table.source, show(truth.catalog.images[fullest]), most,
          by_category ? " of one category" : "", cap, counted(crowded, "image is", "images are"),
          advice));
}

std::string file_sample(const std::filesystem::path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return {};
  const File file(path, O_RDONLY);
  const size_t each = std::min<size_t>(file.size(), 4096);
  std::string sample(2 * each, '\0');
  file.read_at(0, std::span(sample).first(each));
  file.read_at(file.size() - each, std::span(sample).last(each));
  return sample;
}

}  // namespace boresight::detail
