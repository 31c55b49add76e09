// YOLO datasets and predictions: a text file for each picture.
#include "boresight/formats/yolo.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/yolo_layout.h"
#include "boresight/image/image.h"
#include "boresight/io/encoding.h"

namespace boresight::detail {
namespace {

// An image for each picture, with its label file if it has one, and for each other label file.
std::vector<ImageInfo> pair_labels(const YoloLayout& layout, Problems* problems) {
  std::vector<ImageInfo> images;
  for (const std::string& path : layout.pictures) images.push_back({.picture = path});
  const std::vector<ImageName> names(layout.pictures.begin(), layout.pictures.end());
  const NameIndex index(names);
  for (const std::string& path : layout.labels) {
    const ImageName name(path);
    const uint32_t picture = index.find(name);
    // 1.txt is not the labels of 01.jpg.
    if (picture >= names.size() || names[picture].stem() != name.stem()) {
      images.push_back({.label_file = path});
      continue;
    }
    std::string& taken = images[picture].label_file;
    attempt(problems, Problems::kSameName, [&] {
      if (!taken.empty()) {
        fail("{} and {} have the same name, and only one picture does, {}; remove or rename one",
             printable(taken), printable(path), printable(layout.pictures[picture]));
      }
      taken = path;
    });
  }
  for (const std::string& path : layout.absent) images.push_back({.file_name = path});
  return images;
}

// A table without rows, whose images are in order of id.
Table list_yolo_images(const Location& location, const YoloLayout& layout, Side side,
                       Problems* problems) {
  Table table{
      .source = printable(location.path.native()), .row_noun = "object", .named_by_file = true};
  table.notes = layout.notes;
  std::vector<ImageInfo> images = pair_labels(layout, problems);
  if (side == Side::kDetections)
    std::erase_if(images, [](const ImageInfo& image) { return image.label_file.empty(); });
  // Pictures and labels may lie in unrelated folders, and paths of one kind share more.
  const bool all_pictured = std::ranges::none_of(images, [](const ImageInfo& image) {
    return image.picture.empty() && !image.label_file.empty();
  });
  std::vector<std::string> files;
  for (const ImageInfo& image : images) {
    const bool by_labels = !image.label_file.empty() && !all_pictured;
    const std::string& picture = image.picture.empty() ? image.file_name : image.picture;
    files.push_back(
        std::filesystem::absolute(by_labels ? image.label_file : picture).lexically_normal());
  }
  const std::vector<std::string> ids = image_ids_of(files, table, problems);
  std::vector<size_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) -> const std::string& { return ids[i]; });
  for (const size_t i : order) {
    if (ids[i].empty()) continue;
    ImageInfo& image = table.list_image(ids[i]) = std::move(images[i]);
    image.listed = true;
    const std::filesystem::path picture = image.picture.empty() ? image.file_name : image.picture;
    if (!picture.empty()) image.file_name = ids[i] + unicode_name(picture.extension().native());
  }
  return table;
}

void note_files_passed_over(const YoloLayout& layout, Table& table) {
  if (!layout.unused.empty()) {
    table.notes.push_back(str("{}: passed over as neither labels nor pictures: {}, such as {}.",
                              table.source, counted(layout.unused.size(), "file"),
                              printable(layout.unused[0])));
  }
  if (!layout.absent.empty()) {
    table.warnings.push_back(
        str("{}: there is neither a picture nor a label file for {} in its list, such as {}. Each "
            "counts as an image without objects.",
            table.source, counted(layout.absent.size(), "line"), printable(layout.absent[0])));
  }
}

// Without names, the classes are all indices up to the highest, but for one that is far too high.
void list_unnamed_classes(Table& truth) {
  constexpr int64_t kMostUnused = 2000;
  std::vector<Id> used = truth.category_ids.ids();
  std::ranges::sort(used);
  int64_t next = 0;
  for (size_t i = 0; i < used.size(); ++i) {
    const int64_t index = used[i].integer();
    if (index > kMostUnused + std::ssize(used) || (i > 0 && index > 100 + 10 * next)) {
      const size_t row = std::ranges::find(truth.category, truth.category_ids.find(index)) -
                         truth.category.begin();
      truth.warnings.push_back(
          str("{}: class {} is far above the others, and is scored as a class of its own. If it is "
              "mistyped, correct it; if not, pass `names`.",
              truth.where(row), index));
      break;
    }
    while (next <= index) truth.list_category(next++);
  }
  for (const Id& id : used) truth.list_category(id);
}

size_t keypoints_in(const Table* truth) {
  size_t most = 0;
  if (truth == nullptr) return most;
  for (const std::span<const double> pose : truth->keypoints)
    most = std::max(most, pose.size() / 3);
  for (const CategoryInfo& category : truth->categories)
    most = std::max(most, category.keypoint_names.size());
  return most;
}

Table read_yolo_dataset(const Location& location, Side side, const AnyReading& reading,
                        const Table* truth) {
  YoloLayout layout = find_yolo_layout(location, reading);
  Table table = list_yolo_images(location, layout, side, reading.problems);
  // Pictures without labels, as a test split often has, can still be checked.
  const bool lacks_labels =
      layout.labels.empty() && (reading.problems == nullptr || layout.pictures.empty());
  if (lacks_labels && side == Side::kTruth) {
    fail(
        "{}: there are no .txt or .xml files; give COCO JSON, a data.yaml, or a folder of YOLO "
        "labels or Pascal VOC XML. For label maps, give `protocol=\"semantic\"` or "
        "`protocol=\"surface\"`",
        table.source);
  }
  if (lacks_labels && !is_empty(location.path) && !exists(location.path / "labels")) {
    fail("{}: there are no .txt or .xml files; give COCO JSON, or a folder of YOLO predictions",
         table.source);
  }
  note_files_passed_over(layout, table);
  // With ground truth, results take its sizes.
  if (truth == nullptr || !reading.images.empty()) {
    parallel_for(table.images.size(), reading.coco.threads, [&](size_t i, size_t) {
      ImageInfo& image = table.images[i];
      if (image.picture.empty()) return;
      attempt(reading.problems, Problems::kUnreadablePicture, [&] {
        const ImageSize size = read_image_size(image.picture);
        image.width = size.width;
        image.height = size.height;
      });
    });
  }
  if (side == Side::kDetections && reading.keep_classes) layout.classes.names.clear();
  read_yolo_rows(table, {side, layout.classes, reading.confidence_first, keypoints_in(truth),
                         reading.coco.threads, reading.problems});
  for (const auto& [index, name] : layout.classes.names) table.list_category(index).name = name;
  if (side == Side::kTruth && layout.classes.names.empty()) list_unnamed_classes(table);
  return table;
}

bool yolo_holds_results(const Location& location, const AnyReading& reading) {
  const YoloLayout layout = find_yolo_layout(location, reading);
  return has_confidences(layout.labels, layout.classes);
}

}  // namespace

Format yolo_format() {
  return {40, [](const Location&) { return true; }, read_yolo_dataset, yolo_splits,
          yolo_holds_results};
}

}  // namespace boresight::detail
