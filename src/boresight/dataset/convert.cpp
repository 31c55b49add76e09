#include "boresight/dataset/convert.h"

#include <set>

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/dataset/export.h"
#include "boresight/dataset/image_files.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/splits.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/io/file_names.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

struct FolderFormat {
  const char* name;
  void (*write)(Export&);
};
constexpr FolderFormat kFolderFormats[] = {
    {"yolo", export_yolo}, {"voc", export_voc}, {"dota", export_dota}};

// Most tools want numbers for ids. Names such as 000139 become them, if all can and none collide.
void number_images(Table& table) {
  if (!table.named_by_file) return;
  std::set<Id> numbers;
  for (const Id& id : table.image_ids.ids()) {
    if (!as_number(id).is_integer() || !numbers.insert(as_number(id)).second) return;
  }
  rename_images(table, [&](size_t image) { return as_number(table.image_ids[image]); });
}

bool lists_all(const IdIndex& known, const IdIndex& ids) {
  return std::ranges::all_of(ids.ids(), [&](const Id& id) { return known.find(id) != kNone; });
}

// Scoring insists on equal ids between two COCO files. Here other ids are names to look up.
void take_ids(Table& found, const Table& truth) {
  if (!lists_all(truth.image_ids, found.image_ids)) {
    align_images(found, truth);
    found.notes.push_back(
        str("{}: its images take the ids of those so named in {}.", found.source, truth.source));
  }
  if (std::ranges::any_of(found.category_ids.ids(), &Id::is_text)) align_class_names(found, truth);
  if (!lists_all(truth.category_ids, found.category_ids) &&
      found.category_ids.find(kClassless) == kNone) {
    found.warnings.push_back(str("{}: some of its categories are not in {}, and keep other ids.",
                                 found.source, truth.source));
  }
}

// What a folder format needs beside the ids: names and sizes.
void take_listings(Table& found, const Table& truth) {
  for (size_t i = 0; i < found.images.size(); ++i) {
    const ImageInfo& known = truth.images[truth.image_ids.find(found.image_ids[i])];
    ImageInfo& own = found.images[i];
    own.file_name = known.file_name;
    if (known.width == 0) continue;
    own.width = known.width;
    own.height = known.height;
  }
  for (CategoryInfo& category : found.categories) category.listed = false;
  const std::vector<bool> placeholders = truth.empty_namesakes();
  for (size_t i = 0; i < truth.categories.size(); ++i) {
    if (truth.categories[i].listed && !placeholders[i])
      found.list_category(truth.category_ids[i]) = truth.categories[i];
  }
  found.classes_are_indices = truth.classes_are_indices;
}

Table read_results_to_convert(const std::filesystem::path& input,
                              const std::filesystem::path& truth_path, const AnyReading& reading,
                              bool as_coco) {
  Table found;
  if (truth_path.empty()) {
    found = read_any_results(input, nullptr, reading);
    if (as_coco) number_images(found);
  } else {
    Table truth = read_any_truth(truth_path, reading);
    if (as_coco) number_images(truth);
    found = read_any_results(input, &truth, reading);
    take_ids(found, truth);
    if (!as_coco) take_listings(found, truth);
    found.notes.insert(found.notes.begin(), truth.notes.begin(), truth.notes.end());
  }
  for (size_t row = 0; row < found.size(); ++row) {
    if ((found.flags[row] & kNoBox) != 0 && !found.has_mask(row) && found.pose(row).empty() &&
        found.quad_at(row).empty())
      fail("{}: there is no bbox, segmentation or keypoints; give one of them", found.where(row));
  }
  return found;
}

Table read_with_pictures(const std::filesystem::path& input, const AnyReading& reading) {
  Table truth = read_any_truth(input, reading);
  const std::vector<ImageFile> files = find_all_pictures(truth, reading.images);
  parallel_for(files.size(), reading.coco.threads, [&](size_t i, size_t) {
    ImageInfo& image = truth.images[i];
    image.picture = files[i].found ? files[i].path.native() : "";
    if (!files[i].found || (image.width > 0 && image.height > 0)) return;
    const ImageSize size = read_image_size(image.picture);
    image.width = size.width;
    image.height = size.height;
  });
  complete_truth(truth, reading.coco.threads);
  return truth;
}

// VOC's lists need not name every file of Annotations.
void warn_about_unlisted_files(const std::filesystem::path& input, Export& job) {
  std::set<std::string> read;
  for (const Export::Split& split : job.splits) {
    for (const ImageInfo& image : split.table.images) read.emplace(stem_of(image.label_file));
  }
  if (!is_directory(input / "Annotations")) return;
  for (const std::string& file : list_files(input / "Annotations", ".xml")) {
    if (read.contains(std::string(stem_of(file)))) continue;
    job.omissions.add("Images left out, since they are in no split", [&] { return quote(file); });
  }
}

// Every split of the input, or the one that was asked for. An input that is not divided becomes the
// split that was asked for, or that its name tells, or else the training split.
void read_splits(const std::filesystem::path& input, AnyReading reading, Export& job) {
  const std::vector<std::string> present =
      reading.opened ? std::vector<std::string>() : list_splits(input);
  if (present.empty() || !reading.split.empty()) {
    const std::filesystem::path whole = (absolute(input) / "").lexically_normal().parent_path();
    std::string name = reading.split;
    const std::vector<std::string> named =
        splits_among({whole.filename()}, SplitNames::kFoldersAndFiles);
    if (name.empty())
      name = named.empty() ? split_kind(whole.parent_path().filename().native()) : named[0];
    if (present.empty() && !name.empty() && split_kind(name).empty())
      fail("`split` is {}; for an input that has no splits, give train, val or test", quote(name));
    if (present.empty()) reading.split.clear();
    job.splits.push_back({split_kind(name).empty() ? "train" : split_kind(name),
                          read_with_pictures(input, reading)});
    return;
  }
  for (const std::string kind : {"train", "val", "test"}) {
    if (std::ranges::count(present, kind, split_kind) == 0) continue;
    reading.split = kind;
    try {
      job.splits.push_back({kind, read_with_pictures(input, reading)});
    } catch (const Error& error) {
      // A test split's labels are often withheld.
      if (kind != "test" || job.splits.empty()) throw;
      job.warnings.push_back(str("The test split is left out. {}.", error.what()));
    }
  }
  for (const std::string& name : present) {
    if (!split_kind(name).empty()) continue;
    job.warnings.push_back(str("{}: the split {} is left out; convert it with `split`.",
                               printable(input.native()), quote(name)));
  }
  if (job.splits.empty()) fail("{}: choose a split with `split`", printable(input.native()));
  warn_about_unlisted_files(input, job);
}

void add_new_messages(std::vector<std::string>& all, const std::vector<std::string>& more) {
  for (const std::string& message : more) {
    if (std::ranges::count(all, message) == 0) all.push_back(message);
  }
}

Converted write_folder(Export& job, const std::string& format) {
  std::ranges::find(kFolderFormats, format, &FolderFormat::name)->write(job);
  Converted done{job.results, job.images, job.records};
  for (const auto& [name, table] : job.splits) {
    if (!job.results) done.splits.push_back(name);
    add_new_messages(done.warnings, table.warnings);
    add_new_messages(done.notes, table.notes);
  }
  job.omissions.tell(done.warnings);
  add_new_messages(done.warnings, job.warnings);
  return done;
}

}  // namespace

std::vector<SettingSpec> convert_settings() {
  std::vector<std::string> formats = {"auto", "coco"};
  for (const FolderFormat& format : kFolderFormats) formats.emplace_back(format.name);
  std::vector<SettingSpec> specs = {
      {"to", SettingSpec::kText, "The format to write (default: coco, or yolo for a .yaml file)",
       formats},
      {"gt", SettingSpec::kPath, "Ground truth whose ids and image sizes the results should take"},
      {"shapes",
       SettingSpec::kText,
       "What YOLO's rows hold (default: the richest shape that the input has)",
       {"auto", "bbox", "segm", "keypoints", "obb"}},
      {"copy_images", SettingSpec::kFlag, "Copy the pictures, in place of linking to them"}};
  for (SettingSpec& spec : file_settings()) specs.push_back(std::move(spec));
  return specs;
}

std::string output_format(const std::filesystem::path& output, const Settings& settings) {
  auto format = setting<std::string>(check_settings(settings, convert_settings(), "convert"), "to");
  if (!format.empty()) return format;
  if (std::error_code ignored; !output.has_filename() || is_directory(output, ignored))
    fail("{}: this is a folder; say what to write in it with `to`", printable(output.native()));
  return is_yaml(output) ? "yolo" : "coco";
}

Converted convert(const std::filesystem::path& input, const std::filesystem::path& output,
                  const Settings& settings, int threads) {
  const Settings checked = check_settings(settings, convert_settings(), "convert");
  const std::string format = output_format(output, settings);
  const bool as_coco = format == "coco";
  Export job{.out = output,
             .shapes = setting<std::string>(checked, "shapes"),
             .copy_images = setting<bool>(checked, "copy_images"),
             .threads = thread_count(threads)};
  if (!job.shapes.empty() && format != "yolo") fail("`shapes` has no effect without `to=\"yolo\"`");
  if (job.copy_images && as_coco) fail("`copy_images` has no effect on COCO JSON; leave it out");

  const std::filesystem::path truth_path = setting<std::string>(checked, "gt");
  AnyReading reading = reading_from(checked, job.threads);
  // Of COCO's two files for a split, this chooses that of poses.
  reading.coco.masks = job.shapes != "keypoints" || !is_directory(input / "annotations");
  reading.coco.keypoints = true;
  if (std::error_code ignored; truth_path.empty() && std::filesystem::is_other(input, ignored))
    reading.opened = std::make_shared<Input>(input);
  AnyReading first = reading;
  if (!as_coco && truth_path.empty() && !reading.opened) {
    const std::vector<std::string> present = list_splits(input);
    if (present.empty()) first.split.clear();
    for (const std::string& name : present) {
      if (first.split.empty() && split_kind(name) != "test") first.split = name;
    }
  }
  job.results = !truth_path.empty() || holds_results(input, first);

  if (job.results) {
    job.splits.push_back({"", read_results_to_convert(input, truth_path, reading, as_coco)});
  } else if (as_coco) {
    job.splits.push_back({"", read_any_truth(input, reading)});
    complete_truth(job.splits[0].table, job.threads);
    number_images(job.splits[0].table);
  } else {
    read_splits(input, reading, job);
  }
  if (!as_coco) return write_folder(job, format);
  const Table& table = job.splits[0].table;
  write_file(output, job.results ? coco_results_json(table) : coco_truth_json(table));
  return {job.results, table.images.size(), table.size(), {}, table.warnings, table.notes};
}

}  // namespace boresight::detail
