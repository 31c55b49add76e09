#include "boresight/formats/yolo_dataset.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "boresight/core/text.h"
#include "boresight/formats/splits.h"
#include "boresight/formats/text_folder.h"
#include "boresight/io/yaml.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kYoloDepth = 8;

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

bool lists_names(const fs::path& yaml) {
  try {
    return read_yaml(yaml).find("names") != nullptr;
  } catch (const Error&) {
    return false;  // Some other program's file.
  }
}

// The files in `folder` itself that describe a dataset, the YAML ones first.
std::vector<fs::path> descriptions_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::vector<fs::path> other_yaml;
  bool holds_data = false;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path& path = entry.path();
    const std::string stem = lower_case(std::string(stem_of(path.native())));
    if (is_names_file(path) || (is_yaml(path) && (stem == "data" || stem == "dataset"))) {
      found.push_back(path);
    } else if (is_yaml(path)) {
      other_yaml.push_back(path);
    } else if (stem == "images" || !split_kind(stem).empty()) {
      holds_data = true;
    }
  }
  if (holds_data && std::ranges::none_of(found, is_yaml)) {
    std::erase_if(other_yaml, std::not_fn(lists_names));
    if (other_yaml.size() == 1) found.push_back(other_yaml[0]);
  }
  std::sort(found.begin(), found.end(), [](const fs::path& a, const fs::path& b) {
    return std::pair(!is_yaml(a), a) < std::pair(!is_yaml(b), b);
  });
  return found;
}

// The classes of --names, or else those that `own` reads. A list of names has no kpt_shape, so the
// dataset's still holds.
YoloClasses choose_classes(const fs::path& names, const std::function<YoloClasses()>& own) {
  if (names.empty()) return own();
  YoloClasses classes = read_yolo_classes(names);
  try {
    if (classes.keypoints > 0) return classes;
    const YoloClasses described = own();
    classes.keypoints = described.keypoints;
    classes.keypoint_numbers = described.keypoint_numbers;
  } catch (const InvalidInput&) {
    return classes;  // A faulty description is a reason to give --names.
  }
  return classes;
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
  fs::path& slot = dataset.entries[std::string(stem_of(file.native()))].*kind;
  if (!slot.empty() && slot != file) {
    fail(
        "{} and {} have the same name, which is what identifies an image; give one split's folder, "
        "or rename one",
        printable(slot.native()), printable(file.native()));
  }
  slot = file;
}

std::vector<std::string> pictures_in(const fs::path& folder) {
  std::vector<std::string> files = list_files(folder, "", kYoloDepth);
  std::erase_if(files, [](const std::string& file) { return !is_picture(file); });
  return files;
}

std::vector<std::string> labels_in(const fs::path& folder) {
  std::vector<std::string> files = list_files(folder, ".txt", kYoloDepth);
  std::erase_if(files, [&](const std::string& file) { return !may_hold_labels(folder / file); });
  return files;
}

void add_entries(YoloDataset& dataset, fs::path YoloEntry::* kind, const fs::path& folder,
                 const std::vector<std::string>& files) {
  for (const std::string& file : files) add_entry(dataset, kind, folder / file);
}

void add_split_pictures(YoloDataset& dataset, const fs::path& folder, const std::string& split) {
  std::vector<std::string> files = pictures_in(folder);
  keep_split(files, folder, split);
  add_entries(dataset, &YoloEntry::image, folder, files);
}

fs::path labels_of(const fs::path& image) {
  for (const fs::path& tree : {sibling_tree(image, "images", "labels"), image}) {
    for (const char* extension : {".txt", ".TXT", ".txt.gz"}) {
      if (fs::path file = fs::path(tree).replace_extension(extension); fs::exists(file))
        return file;
    }
  }
  return {};
}

// A list's paths often start with folders that were left behind, as CVAT's "data/" is.
fs::path locate_listed(const fs::path& folder, std::string listed) {
  std::replace(listed.begin(), listed.end(), '\\', '/');
  for (size_t start = 0; start != std::string::npos;) {
    fs::path image = folder / listed.substr(start);
    if (fs::exists(image) || !labels_of(image).empty()) return image;
    start = listed.find_first_not_of('/', listed.find('/', start));
  }
  return folder / listed;
}

// With `elsewhere`, the pictures are taken from that folder.
void add_listed_pictures(YoloDataset& dataset, const fs::path& list, const fs::path& elsewhere) {
  YoloDataset moved;
  if (!elsewhere.empty()) add_entries(moved, &YoloEntry::image, elsewhere, pictures_in(elsewhere));
  const std::string text = read_text(list);
  for (TextRows rows(text, list.native(), TextRows::kWholeLines); rows.next();) {
    const fs::path listed = locate_listed(list.parent_path(), std::string(rows[0]));
    const std::string stem(stem_of(listed.native()));
    const fs::path image = elsewhere.empty() ? listed : moved.entries[stem].image;
    dataset.entries.try_emplace(stem);
    if (fs::exists(image)) add_entry(dataset, &YoloEntry::image, image);
    if (const fs::path labels = labels_of(listed); !labels.empty())
      add_entry(dataset, &YoloEntry::labels, labels);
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

// The `wanted` split; or "val"; or the only one. Null if there is none.
const YamlNode* find_split(const YamlNode& root, const std::string& wanted) {
  std::vector<const YamlNode*> others;
  for (const std::string& name : wanted.empty() ? std::vector<std::string>{"val", "train", "test"}
                                                : std::vector{wanted, split_kind(wanted)}) {
    const YamlNode* listed = root.find(name);
    if (listed == nullptr || (listed->text.empty() && listed->items.empty())) continue;
    if (name == "val" || !wanted.empty()) return listed;
    others.push_back(listed);
  }
  return others.size() == 1 ? others[0] : nullptr;
}

YoloDataset dataset_from_yaml(const fs::path& yaml, const YoloPaths& paths) {
  const YamlNode root = read_yaml(yaml);
  YoloDataset dataset{choose_classes(paths.names, [&] { return classes_in(root, yaml); })};
  const YamlNode* listed = find_split(root, paths.split);
  if (listed == nullptr) {
    fail("{}: there is no split {}; choose one with --split, or give the folder of labels",
         printable(yaml.native()), quote(paths.split.empty() ? "val" : paths.split));
  }
  for (const YamlNode& entry :
       listed->kind == YamlNode::kScalar ? std::span(listed, 1) : std::span(listed->items)) {
    const fs::path images = locate_split(yaml, root, entry);
    if (fs::is_regular_file(images)) {
      add_listed_pictures(dataset, images, paths.images);
      continue;
    }
    if (!paths.images.empty()) {
      add_split_pictures(dataset, paths.images, paths.split);
    } else if (fs::exists(images)) {
      add_entries(dataset, &YoloEntry::image, images, pictures_in(images));
    }
    const fs::path labels = sibling_tree(images, "images", "labels");
    add_entries(dataset, &YoloEntry::labels, labels, labels_in(labels));
  }
  return dataset;
}

}  // namespace

bool is_yaml(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".yaml" || extension == ".yml";
}

YoloClasses read_yolo_classes(const fs::path& path) {
  if (is_yaml(path)) return classes_in(read_yaml(path), path);
  YoloClasses classes{printable(path.native())};
  const std::string text = read_text(path);
  // Not TextRows: where the classes are characters, # and " are names.
  for (size_t start = 0, end = 0;
       (start = text.find_first_not_of(" \t\r\n\x1A", end)) != std::string::npos;) {
    end = text.find_first_of("\r\n", start);
    std::string name = text.substr(start, end - start);
    name.erase(name.find_last_not_of(" \t") + 1);
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"'))
      name = name.substr(1, name.size() - 2);
    classes.names.emplace(classes.names.size(), name);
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
    if (has_subfolders && find_split(root, paths.split) != nullptr)
      return dataset_from_yaml(described[0], paths);
  }
  const fs::path labels = fs::is_directory(path / "labels") ? path / "labels" : path;
  YoloDataset dataset{choose_classes(paths.names, [&] { return find_yolo_classes(labels); })};
  // Darknet keeps all labels together, and a list of each split's images.
  if (const fs::path list = path / (paths.split + ".txt");
      !paths.split.empty() && fs::exists(list) && !may_hold_labels(list)) {
    add_listed_pictures(dataset, list, paths.images);
    return dataset;
  }
  std::vector<std::string> files = labels_in(labels);
  if (!keep_split(files, labels, paths.split)) require_split_in_path(labels, paths.split);
  add_entries(dataset, &YoloEntry::labels, labels, files);
  const fs::path mirrored = sibling_tree(labels, "labels", "images");
  // One split's labels may lie beside every split's images.
  const std::string split = files.empty() || !paths.split.empty()
                                ? paths.split
                                : split_kind(fs::path(files[0]).begin()->native());
  add_split_pictures(dataset,
                     !paths.images.empty()        ? paths.images
                     : fs::is_directory(mirrored) ? mirrored
                                                  : labels,
                     split);
  return dataset;
}

}  // namespace boresight::detail
