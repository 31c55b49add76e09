#include "boresight/formats/any_format.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/align.h"
#include "boresight/formats/splits.h"
#include "boresight/formats/voc.h"
#include "boresight/formats/yolo.h"

namespace boresight::detail {
namespace {

bool is_yolo(const std::filesystem::path& path) {
  return is_yaml(path) || std::filesystem::is_directory(path);
}

std::shared_ptr<const Input> open_json(const std::filesystem::path& path,
                                       const AnyReading& reading) {
  return reading.opened ? reading.opened : std::make_shared<Input>(path);
}

// Scales a YOLO table to pixels. False, with nothing changed, if no image has a size.
bool scale_if_measured(Table& table, const char* advice) {
  const auto sized = [&](uint32_t image) {
    return table.images[image].width > 0 && table.images[image].height > 0;
  };
  if (table.size() > 0 && std::none_of(table.image.begin(), table.image.end(), sized)) return false;
  if (const auto bare = std::find_if_not(table.image.begin(), table.image.end(), sized);
      bare != table.image.end()) {
    fail("{}: the size of image {} is unknown, so its fractions cannot become pixels; {}",
         table.source, show(table.image_ids[*bare]), advice);
  }
  scale_to_pixels(table);
  return true;
}

Table read_yolo_truth(const std::filesystem::path& path, const AnyReading& reading) {
  const YoloDataset dataset = find_yolo_dataset(path, reading.yolo);
  const std::string source = printable(path.native());
  const auto labelled = [](const auto& entry) { return !entry.second.labels.empty(); };
  if (std::none_of(dataset.entries.begin(), dataset.entries.end(), labelled)) {
    fail(
        "{}: there are no .txt or .xml files; give COCO JSON, a data.yaml, or a folder of YOLO "
        "labels or Pascal VOC XML",
        source);
  }
  Table table = read_yolo(dataset, source, Side::kTruth, false, true, reading.coco.threads);
  for (const auto& [index, name] : dataset.classes.names) table.list_category(index).name = name;
  if (dataset.classes.names.empty() && table.size() > 0) {
    const int64_t last =
        std::max_element(table.category_ids.ids().begin(), table.category_ids.ids().end())
            ->integer();
    for (int64_t index = 0; index <= last; ++index) table.list_category(index);
  }
  table.in_fractions =
      !scale_if_measured(table, "put its picture with the others, or remove its labels");
  if (!table.in_fractions) return table;
  if (reading.coco.masks || reading.coco.keypoints) {
    fail(
        "{}: the images were not found, and their sizes are needed; give their folder with "
        "--image-dir",
        source);
  }
  table.warnings.push_back(str(
      "{}: the images were not found, so their sizes are unknown and every object counts as small. "
      "For the scores by size, give their folder with --image-dir.",
      source));
  return table;
}

Table read_voc_numbered(const std::filesystem::path& path, const AnyReading& reading) {
  Table table = read_voc_annotations(path, reading.coco.threads, reading.yolo.split);
  std::vector<Id> names = table.category_ids.ids();
  std::sort(names.begin(), names.end());
  IdIndex order;
  if (!reading.yolo.names.empty()) {
    for (const auto& entry : read_yolo_classes(reading.yolo.names).names)
      order.intern(entry.second);
  }
  for (const Id& name : names) order.intern(name);
  rename_categories(
      table, [&](size_t category) { return Id(order.find(table.category_ids[category]) + 1); });
  for (size_t i = 0; i < order.size(); ++i) table.list_category(i + 1).name = order[i].str();
  table.numbered_by_name = reading.yolo.names.empty();
  return table;
}

Table read_yolo_results(const std::filesystem::path& path, const Table* truth,
                        const AnyReading& reading) {
  YoloDataset dataset = find_yolo_dataset(path, reading.yolo);
  std::erase_if(dataset.entries, [](const auto& entry) { return entry.second.labels.empty(); });
  if (dataset.entries.empty() && !std::filesystem::is_empty(path) &&
      !std::filesystem::exists(path / "labels")) {
    fail("{}: there are no .txt or .xml files; give COCO JSON, or a folder of YOLO predictions",
         printable(path.native()));
  }
  if (truth != nullptr && dataset.classes.keypoints == 0 && !truth->keypoints.empty()) {
    const auto longest = std::max_element(truth->keypoints.begin(), truth->keypoints.end(),
                                          [](auto a, auto b) { return a.size() < b.size(); });
    expect_poses(dataset, longest->size() / 3);
  }
  const bool measure = truth == nullptr || !reading.yolo.images.empty();
  Table table = read_yolo(dataset, printable(path.native()), Side::kDetections,
                          reading.confidence_first, measure, reading.coco.threads);
  settle_scores(table);
  table.boxes_from_centres = true;
  if (truth != nullptr) {
    align_images(table, *truth);
    if (!reading.keep_classes) align_class_indices(table, dataset.classes.names, *truth);
    if (truth->in_fractions) return table;
  }
  constexpr const char* kAdvice =
      "give the folder of images with --image-dir, or ground truth that has their sizes";
  if (!scale_if_measured(table, kAdvice))
    fail("{}: YOLO's fractions cannot become pixels; {}", table.source, kAdvice);
  return table;
}

}  // namespace

Table read_any_truth(const std::filesystem::path& path, const AnyReading& reading) {
  if (!find_voc_annotations(path).empty()) return read_voc_numbered(path, reading);
  return is_yolo(path) ? read_yolo_truth(path, reading)
                       : read_coco_truth(*open_json(path, reading), reading.coco);
}

Table read_any_results(const std::filesystem::path& path, const Table* truth, AnyReading reading) {
  // The split chose the ground truth. Results usually hold just the one.
  if (truth != nullptr && !has_split_folder(path, reading.yolo.split)) reading.yolo.split.clear();
  const bool xml = !find_voc_annotations(path).empty();
  if (!xml && is_yolo(path)) return read_yolo_results(path, truth, reading);
  Table table = !xml ? read_coco_results(*open_json(path, reading), reading.coco)
                : truth != nullptr
                    ? read_voc_annotations(path, reading.coco.threads, reading.yolo.split)
                    : read_voc_numbered(path, reading);
  if (xml) settle_scores(table);
  if (truth == nullptr || !(truth->named_by_file || table.named_by_file)) return table;
  if (truth->in_fractions &&
      std::any_of(table.box.begin(), table.box.end(), [](const auto& box) { return box[2] > 2; })) {
    fail(
        "{}: the results are in pixels, but the images of {} were not found; give their folder "
        "with --image-dir",
        table.source, truth->source);
  }
  align_images(table, *truth);
  if (!reading.keep_classes) align_class_names(table, *truth);
  return table;
}

bool stream_any_results(const std::filesystem::path& path, const Table& truth,
                        const CocoReading& reading, const std::function<void(Table&)>& take) {
  // A pipe could not be read a second time.
  return !truth.named_by_file && std::filesystem::is_regular_file(path) && !is_yolo(path) &&
         find_voc_annotations(path).empty() && stream_coco_results(Input(path), reading, take);
}

bool holds_results(const std::filesystem::path& path, const AnyReading& reading) {
  const bool xml = !find_voc_annotations(path).empty();
  if (!xml && is_yolo(path)) return has_confidences(find_yolo_dataset(path, reading.yolo));
  if (!xml) return holds_coco_results(*open_json(path, reading));
  const Table table = read_voc_annotations(path, reading.coco.threads, reading.yolo.split);
  return table.size() > 0 && (table.flags[0] & kNoScore) == 0;
}

}  // namespace boresight::detail
