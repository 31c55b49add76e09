#include "boresight/formats/yolo_dataset.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "boresight/core/text.h"
#include "boresight/formats/text_folder.h"
#include "boresight/formats/yaml.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kYoloDepth = 8;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::count(extensions.begin(), extensions.end(), lower_case(path.extension().native())) >
         0;
}

bool is_picture(const fs::path& path) {
  return has_extension(path, {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"});
}

bool is_names_file(const fs::path& path) {
  const std::string name = lower_case(path.filename().native());
  return name == "classes.txt" || name == "names.txt" || name == "labels.txt" ||
         has_extension(path, {".names", ".labels"});
}

int64_t yaml_count(const YamlNode& node, const std::string& source) {
  const std::string place = str("{}: line {}", source, node.line);
  const double value = parse_number(node.text, place);
  if (value < 0 || value > kMaxYoloClass || value != std::floor(value)) {
    fail("{}: {} must be a whole number from 0 to {}", place, value, kMaxYoloClass);
  }
  return static_cast<int64_t>(value);
}

YoloClasses classes_in(const YamlNode& root, const fs::path& path) {
  YoloClasses classes{printable(path.native())};
  const YamlNode* names = root.find("names");
  if (names == nullptr || names->kind == YamlNode::kScalar) {
    fail("{}: there is no list of \"names\"; add one, as in names: [cat, dog]", classes.source);
  }
  const size_t step = names->kind == YamlNode::kMapping ? 2 : 1;
  for (size_t i = 0; i < names->items.size(); i += step) {
    const int64_t index =
        step == 2 ? yaml_count(names->items[i], classes.source) : static_cast<int64_t>(i);
    classes.names[index] = names->items[i + step - 1].text;
  }
  if (const YamlNode* shape = root.find("kpt_shape");
      shape != nullptr && shape->items.size() == 2) {
    classes.keypoints = yaml_count(shape->items[0], classes.source);
    classes.keypoint_numbers = yaml_count(shape->items[1], classes.source) == 2 ? 2 : 3;
  }
  return classes;
}

// The files in `folder` itself that describe a dataset, the YAML ones first.
std::vector<fs::path> descriptions_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string stem = lower_case(entry.path().stem().native());
    if (is_names_file(entry.path()) ||
        (is_yaml(entry.path()) && (stem == "data" || stem == "dataset")))
      found.push_back(entry.path());
  }
  std::sort(found.begin(), found.end(), [](const fs::path& a, const fs::path& b) {
    return std::pair(!is_yaml(a), a) < std::pair(!is_yaml(b), b);
  });
  return found;
}

// `path` with its last folder named `from` replaced by `to`; or as it is.
fs::path sibling_tree(const fs::path& path, const std::string& from, const std::string& to) {
  std::string text = fs::absolute(path).lexically_normal().native() + "/";
  const size_t at = text.rfind("/" + from + "/");
  if (at != std::string::npos) text.replace(at + 1, from.size(), to);
  text.pop_back();
  return text;
}

void add_entry(YoloDataset& dataset, fs::path YoloEntry::* kind, const fs::path& file) {
  fs::path& slot = dataset.entries[file.stem().native()].*kind;
  if (!slot.empty() && slot != file) {
    fail(
        "{} and {} have the same name, which is what identifies an image; give one split's folder, "
        "or rename one",
        printable(slot.native()), printable(file.native()));
  }
  slot = file;
}

void add_pictures(YoloDataset& dataset, const fs::path& folder) {
  for (const std::string& file : list_files(folder, "", kYoloDepth)) {
    if (is_picture(file)) add_entry(dataset, &YoloEntry::image, folder / file);
  }
}

void add_labels(YoloDataset& dataset, const fs::path& folder) {
  for (const std::string& file : list_files(folder, ".txt", kYoloDepth)) {
    if (!is_names_file(file)) add_entry(dataset, &YoloEntry::labels, folder / file);
  }
}

void add_listed_pictures(YoloDataset& dataset, const fs::path& list) {
  const std::string text = read_text(list);
  for (TextRows rows(text, list.native(), TextRows::kWholeLines); rows.next();) {
    const fs::path image = list.parent_path() / rows[0];
    add_entry(dataset, &YoloEntry::image, image);
    const fs::path labels = sibling_tree(image, "images", "labels");
    for (const char* extension : {".txt", ".TXT"}) {
      if (const fs::path file = fs::path(labels).replace_extension(extension); fs::exists(file)) {
        add_entry(dataset, &YoloEntry::labels, file);
        break;
      }
    }
  }
}

// Exported datasets often state a root or a "../" that only held on the machine that made them.
fs::path locate_split(const fs::path& yaml, const YamlNode& root, const YamlNode& entry) {
  const fs::path here = fs::absolute(yaml).parent_path();
  const fs::path base = root.find("path") != nullptr ? root.find("path")->text : "";
  std::string relative = entry.text;
  std::replace(relative.begin(), relative.end(), '\\', '/');
  for (const fs::path& candidate :
       {here / base / relative, here / relative, here.parent_path() / base / relative,
        here / relative.substr(relative.starts_with("../") ? 3 : 0)}) {
    if (fs::exists(candidate) || fs::exists(sibling_tree(candidate, "images", "labels")))
      return candidate;
  }
  fail(
      "{}: line {}: {} does not exist; correct it, or give the folder of labels in place of this "
      "file",
      printable(yaml.native()), entry.line, printable((here / base / relative).native()));
}

YoloDataset dataset_from_yaml(const fs::path& yaml, const YoloPaths& paths) {
  const YamlNode root = read_yaml(yaml);
  YoloDataset dataset{paths.names.empty() ? classes_in(root, yaml)
                                          : read_yolo_classes(paths.names)};
  const std::string split = paths.split.empty() ? "val" : paths.split;
  const YamlNode* listed = root.find(split);
  if (listed == nullptr || (listed->text.empty() && listed->items.empty())) {
    fail("{}: there is no split {}; choose one with --split, or give the folder of labels",
         printable(yaml.native()), quote(split));
  }
  for (const YamlNode& entry :
       listed->kind == YamlNode::kScalar ? std::span(listed, 1) : std::span(listed->items)) {
    const fs::path images = locate_split(yaml, root, entry);
    if (fs::is_regular_file(images)) {
      add_listed_pictures(dataset, images);
      continue;
    }
    if (paths.images.empty() && fs::exists(images)) add_pictures(dataset, images);
    add_labels(dataset, sibling_tree(images, "images", "labels"));
  }
  if (!paths.images.empty()) add_pictures(dataset, paths.images);
  return dataset;
}

}  // namespace

bool is_yaml(const fs::path& path) { return has_extension(path, {".yaml", ".yml"}); }

YoloClasses read_yolo_classes(const fs::path& path) {
  if (is_yaml(path)) return classes_in(read_yaml(path), path);
  YoloClasses classes{printable(path.native())};
  const std::string text = read_text(path);
  for (TextRows rows(text, classes.source, TextRows::kWholeLines); rows.next();) {
    classes.names.emplace(classes.names.size(), rows[0]);
  }
  return classes;
}

YoloClasses find_yolo_classes(const fs::path& folder) {
  fs::path at = (fs::absolute(folder) / "").lexically_normal().parent_path();
  for (int level = 0; level < 3; ++level, at = at.parent_path()) {
    if (const auto found = descriptions_in(at); !found.empty()) return read_yolo_classes(found[0]);
  }
  return {};
}

YoloDataset find_yolo_dataset(const fs::path& path, const YoloPaths& paths) {
  if (is_yaml(path)) return dataset_from_yaml(path, paths);
  const std::vector<fs::path> described = descriptions_in(path);
  if (!described.empty() && is_yaml(described[0])) {
    const YamlNode root = read_yaml(described[0]);
    const bool has_subfolders = std::any_of(fs::directory_iterator(path), {},
                                            [](const auto& entry) { return entry.is_directory(); });
    if (has_subfolders && root.find(paths.split.empty() ? "val" : paths.split) != nullptr)
      return dataset_from_yaml(described[0], paths);
  }
  const fs::path labels = fs::is_directory(path / "labels") ? path / "labels" : path;
  YoloDataset dataset{paths.names.empty() ? find_yolo_classes(labels)
                                          : read_yolo_classes(paths.names)};
  add_labels(dataset, labels);
  if (!paths.images.empty()) {
    add_pictures(dataset, paths.images);
    return dataset;
  }
  const fs::path mirrored = sibling_tree(labels, "labels", "images");
  add_pictures(dataset, fs::is_directory(mirrored) ? mirrored : labels);
  return dataset;
}

}  // namespace boresight::detail
