#include "boresight/dataset/any_format.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/dataset/format.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/stated_sizes.h"
#include "boresight/formats/yolo.h"

namespace boresight::detail {
namespace {

Table read_as_it_is(const std::filesystem::path& path, Side side, const AnyReading& reading,
                    const Table* truth) {
  const Location location(path, reading.opened);
  Table table = format_of(location).read(location, side, reading, truth);
  if (table.origin.empty()) table.origin = path;
  return table;
}

bool has_only_names(const Table& table) {
  return table.named_by_file && !table.classes_are_indices &&
         std::ranges::all_of(table.category_ids.ids(), &Id::is_text);
}

void scale_truth(Table& truth, const AnyReading& reading) {
  const auto measured = [&](uint32_t image) { return truth.images[image].width > 0; };
  if (reading.problems != nullptr && std::ranges::any_of(truth.images, &ImageInfo::width)) {
    for (uint32_t& image : truth.image) image = measured(image) ? image : kNone;
    truth.drop_marked_rows();
  }
  if (scale_if_measured(truth, "put its picture with the others, or remove its labels")) return;
  if (!reading.as_written && reading.problems == nullptr &&
      (reading.coco.masks || reading.coco.keypoints)) {
    fail(
        "{}: the images were not found, and their sizes are needed; give their folder as "
        "`image_dir`",
        truth.source);
  }
  truth.warnings.push_back(
      str("{}: the images were not found, so their sizes are unknown and every object counts as "
          "small. For the scores by size, give their folder as `image_dir`.",
          truth.source));
}

// Results that meet no ground truth yet.
void stand_alone(Table& found, const AnyReading& reading) {
  found.unaligned = true;
  if (!reading.as_written && has_only_names(found)) number_classes(found, reading.names);
  if (!found.in_fractions) return;
  if (reading.as_written && std::ranges::none_of(found.images, &ImageInfo::width)) {
    found.warnings.push_back(fractions_warning(found));
  } else {
    require_pixels(found);
  }
}

}  // namespace

std::vector<SettingSpec> file_settings() {
  return {
      {"names", SettingSpec::kPath,
       "The class names: a data.yaml, a file with one on each line, or a list such as cat,dog"},
      {"image_dir", SettingSpec::kPath, "The dataset's pictures, for their sizes"},
      {"split", SettingSpec::kPath, "Which split of the dataset to read (default: val)"},
      {"confidence_first", SettingSpec::kFlag,
       "YOLO predictions have the confidence before the box"},
  };
}

AnyReading reading_from(const Settings& settings, size_t threads) {
  const auto text = [&](const char* name) { return setting<std::string>(settings, name); };
  return {.coco = {.threads = threads},
          .names = text("names"),
          .images = text("image_dir"),
          .split = text("split"),
          .confidence_first = setting<bool>(settings, "confidence_first"),
          .keep_classes = settings.contains("result_classes"),
          .as_written = settings.contains(kAsWritten)};
}

Table read_any_truth(const std::filesystem::path& path, const AnyReading& reading) {
  Table table = read_as_it_is(path, Side::kTruth, reading, nullptr);
  table.score.clear();
  if (has_only_names(table)) number_classes(table, reading.names);
  if (table.in_fractions) {
    scale_truth(table, reading);
  } else if (!table.boxes_from_centres && reading.problems == nullptr &&
             (table.named_by_file || !reading.images.empty())) {
    measure_pictures(table, reading.images, reading.coco.threads);
  }
  if (reading.coco.keypoints && !reading.as_written) size_yolo_poses(table);
  return table;
}

Table read_any_results(const std::filesystem::path& path, const Table* truth, AnyReading reading) {
  if (truth != nullptr && truth->source.empty()) truth = nullptr;
  // The split chose the ground truth. Results usually hold just the one.
  if (truth != nullptr && !has_split_folder(path, reading.split)) reading.split.clear();
  Table table = read_as_it_is(path, Side::kDetections, reading, truth);
  if (table.named_by_file) settle_scores(table);
  if (truth == nullptr) {
    stand_alone(table, reading);
  } else {
    align_results(table, *truth, reading.keep_classes);
  }
  return table;
}

bool stream_any_results(const std::filesystem::path& path, const Table& truth,
                        const CocoReading& reading, const std::function<void(Table&)>& take) {
  // A pipe could not be read a second time.
  if (truth.named_by_file || !is_regular_file(path)) return false;
  const Location location(path);
  if (!format_of(location).streams) return false;
  return stream_coco_results(location.input(), reading, [&](Table& piece) {
    if (names_contradict_ids(piece, truth)) fail("the file must be read whole");
    take(piece);
  });
}

bool holds_results(const std::filesystem::path& path, const AnyReading& reading) {
  const Location location(path, reading.opened);
  const Format& format = format_of(location);
  if (format.holds_results != nullptr) return format.holds_results(location, reading);
  const Table table = format.read(location, Side::kDetections, reading, nullptr);
  return !table.score.empty() && (table.flags[0] & kNoScore) == 0;
}

std::vector<std::string> list_splits(const std::filesystem::path& path) {
  const Location location(path);
  const Format& format = format_of(location);
  return format.splits == nullptr ? std::vector<std::string>() : format.splits(location);
}

}  // namespace boresight::detail
