#include "boresight/dataset/yolo_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/stated_paths.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

bool is_picture_list(const fs::path& file) {
  if (extension_of(file) != ".txt" || !fs::is_regular_file(file)) return false;
  const std::string text = read_text(file);
  TextRows rows(text, file.native(), TextRows::kWholeLines);
  return rows.next() && has_picture_suffix(rows[0]);
}

// The classes of `names`, or else those that `own` reads. A list of names has no kpt_shape, so the
// dataset's still holds.
YoloClasses choose_classes(const std::string& names, const std::function<YoloClasses()>& own) {
  if (names.empty()) return own();
  YoloClasses classes = read_class_names(names);
  try {
    if (classes.keypoints > 0) return classes;
    const YoloClasses described = own();
    classes.keypoints = described.keypoints;
    classes.keypoint_numbers = described.keypoint_numbers;
  } catch (const InvalidInput&) {
    return classes;  // A faulty description is a reason to give `names`.
  }
  return classes;
}

fs::path labels_of(const fs::path& picture) {
  for (const fs::path& tree : {sibling_tree(picture, "images", "labels"), picture}) {
    for (const char* extension : {".txt", ".TXT", ".txt.gz"}) {
      if (fs::path file = fs::path(tree).replace_extension(extension); is_there(file)) return file;
    }
  }
  return {};
}

// A description's splits by name: a path each, or a list of paths.
std::map<std::string, const YamlNode*> described_splits(const YamlNode& root,
                                                        const std::string& wanted) {
  std::map<std::string, const YamlNode*> splits;
  for (size_t i = 0; root.kind == YamlNode::kMapping && i + 1 < root.items.size(); i += 2) {
    const std::string& key = root.items[i].text;
    const YamlNode& value = root.items[i + 1];
    const bool blank =
        value.items.empty() && (value.text.empty() || value.text == "null" || value.text == "~");
    if (!blank && (key == wanted || !split_kind(key).empty())) splits.emplace(key, &value);
  }
  // As in Ultralytics, "validation" and the like only stand in for "val".
  std::erase_if(splits, [&](const auto& entry) {
    return entry.first != wanted && entry.first != split_kind(entry.first) &&
           root.find(split_kind(entry.first)) != nullptr &&
           splits.contains(split_kind(entry.first));
  });
  return splits;
}

// The lists of pictures in a folder, such as Darknet's train.txt and valid.txt, by split.
std::map<std::string, fs::path> listed_splits(const Location& folder, const std::string& wanted) {
  std::map<std::string, fs::path> lists;
  for (const std::string& file : folder.files(".txt")) {
    const std::string stem(stem_of(file));
    if (file.find('/') == std::string::npos && (stem == wanted || !split_kind(stem).empty()) &&
        is_picture_list(folder.path / file))
      lists.emplace(stem, folder.path / file);
  }
  return lists;
}

std::vector<std::string> keys_of(const auto& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

// The description that says where a folder's splits are, if it has one.
fs::path governing_description(const Location& location, const std::string& wanted) {
  if (!location.is_folder) return is_description(location.path) ? location.path : fs::path();
  const std::vector<fs::path> found = descriptions_in(location.path);
  const auto is_folder = [](const fs::directory_entry& entry) { return entry.is_directory(); };
  if (found.empty() || !is_description(found[0]) ||
      std::none_of(fs::directory_iterator(location.path), {}, is_folder))
    return {};
  const YamlNode root = read_description(found[0]);
  const std::vector<std::string> splits = keys_of(described_splits(root, wanted));
  const auto fits = [&](const std::string& name) {
    return wanted.empty() || name == wanted || split_kind(name) == split_kind(wanted);
  };
  return std::ranges::any_of(splits, fits) ? found[0] : fs::path();
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const AnyReading& reading) : reading_(reading) {}

  YoloLayout layout;

  void add_described(const fs::path& description) {
    const YamlNode root = read_description(description);
    layout.classes = choose_classes(reading_.names, [&] { return read_class_names(description); });
    auto splits = described_splits(root, reading_.split);
    // "val2017" also chooses the key "val".
    const bool by_kind = !splits.contains(reading_.split) && !split_kind(reading_.split).empty();
    const std::string wanted = by_kind ? split_kind(reading_.split) : reading_.split;
    for (const std::string& name :
         choose_splits(keys_of(splits), wanted, description, layout.notes)) {
      const YamlNode& paths = *splits[name];
      for (const YamlNode& entry :
           paths.kind == YamlNode::kScalar ? std::span(&paths, 1) : std::span(paths.items)) {
        const fs::path pictures = locate_split(description, root, entry);
        if (fs::is_regular_file(pictures)) {
          add_listed(pictures);
          continue;
        }
        if (!reading_.images.empty()) {
          add_pictures_of_split(reading_.images, reading_.split);
        } else if (is_there(pictures)) {
          add_pictures(pictures, list_files(pictures, "", kAnyDepth));
        }
        const fs::path labels = sibling_tree(pictures, "images", "labels");
        if (!is_there(labels) && (reading_.problems != nullptr || paths.items.size() > 1)) {
          layout.notes.push_back(str("{} does not exist, so the pictures of {} have no objects.",
                                     printable(labels.native()), printable(pictures.native())));
          continue;
        }
        add_labels(labels, list_files(labels, ".txt", kAnyDepth));
      }
    }
  }

  // With `images`, the pictures are taken from that folder.
  void add_listed(const fs::path& list) {
    std::vector<std::string> moved;
    if (!reading_.images.empty()) moved = list_files(reading_.images, "", kAnyDepth);
    std::erase_if(
        moved, [&](const std::string& file) { return !is_picture_file(reading_.images / file); });
    const NameIndex index(std::vector<ImageName>(moved.begin(), moved.end()));
    const auto fits = [](const fs::path& path) {
      return is_there(path) || !labels_of(path).empty();
    };
    const std::string text = read_text(list);
    if (!TextRows(text, list.native(), TextRows::kLiteralLines).next())
      fail("{}: the list is empty; put a picture's path on each line", printable(list.native()));
    for (TextRows rows(text, list.native(), TextRows::kLiteralLines); rows.next();) {
      const std::string stated(rows[0]);
      if (stated.starts_with('#') && (stated.starts_with("# ") || !has_picture_suffix(stated)))
        continue;
      fs::path listed = locate_stated(list.parent_path(), stated, fits);
      // Darknet's paths start from the folder that it was run in.
      if (listed.empty())
        listed = locate_stated(fs::absolute(list).parent_path() / "..", stated, fits, 2);
      if (listed.empty()) listed = locate_stated({}, stated, fits, SIZE_MAX);
      if (listed.empty() && stated.starts_with('#')) continue;
      if (listed.empty())
        listed = locate_stated(list.parent_path(), stated, [](auto&) { return true; });
      const uint32_t elsewhere = index.find(ImageName(listed.native()));
      const fs::path picture =
          elsewhere < moved.size() ? reading_.images / moved[elsewhere] : listed;
      const fs::path labels = labels_of(listed);
      if (!labels.empty()) layout.labels.push_back(labels);
      if (is_there(picture)) {
        layout.pictures.push_back(picture);
      } else if (labels.empty()) {
        layout.absent.push_back(listed);
      }
    }
  }

  void add_folder(const Location& folder) {
    const bool nested = fs::is_directory(folder.path / "labels");
    const fs::path labels = nested ? folder.path / "labels" : folder.path;
    layout.classes = choose_classes(reading_.names, [&] { return find_class_names(labels); });
    std::vector<std::string> files = folder.files(".txt");
    if (nested) {
      std::erase_if(files, [](const std::string& file) { return !file.starts_with("labels/"); });
      for (std::string& file : files) file.erase(0, sizeof "labels");
    }
    // Darknet keeps all labels together, and a list of each split's pictures.
    auto lists = listed_splits(folder, reading_.split);
    const auto fits = [&](const auto& list) {
      return list.first == reading_.split || split_kind(list.first) == split_kind(reading_.split);
    };
    if (!lists.empty() && (splits_among(files).empty() || std::ranges::any_of(lists, fits))) {
      for (const std::string& name :
           choose_splits(keys_of(lists), reading_.split, folder.path, layout.notes))
        add_listed(lists[name]);
      return;
    }
    std::erase_if(files, [&](const std::string& file) { return !keeps_labels(labels / file); });
    if (!keep_split(files, labels, reading_.split, layout.notes))
      require_split_in_path(labels, reading_.split);
    add_labels(labels, files);
    const fs::path mirrored = sibling_tree(labels, "labels", "images");
    // One split's labels may lie beside every split's pictures.
    const std::vector<std::string> own = splits_among(files);
    add_pictures_of_split(
        !reading_.images.empty()     ? reading_.images
        : fs::is_directory(mirrored) ? mirrored
                                     : labels,
        !reading_.split.empty() || own.empty() ? reading_.split : split_kind(own[0]));
  }

  void add_file(const fs::path& file) {
    const fs::path folder = fs::absolute(file).parent_path();
    layout.classes = choose_classes(reading_.names, [&] { return find_class_names(folder); });
    require_split_in_path(file, reading_.split);
    if (!is_picture_list(file)) {
      fail("{}: this is neither JSON nor a list of pictures; for YOLO labels, give their folder",
           printable(file.native()));
    }
    add_listed(file);
  }

 private:
  // Exported datasets often state a root or a "../" that only held on the machine that made them.
  fs::path locate_split(const fs::path& description, const YamlNode& root, const YamlNode& entry) {
    const fs::path here = fs::absolute(description).parent_path();
    std::string base = root.find("path") != nullptr ? root.find("path")->text : "";
    std::string relative = entry.text;
    std::ranges::replace(base, '\\', '/');
    std::ranges::replace(relative, '\\', '/');
    const auto fits = [](const fs::path& path) {
      return is_there(path) || is_there(sibling_tree(path, "images", "labels"));
    };
    const fs::path stated = fs::path(base) / relative;
    if (fits(here / stated)) return here / stated;
    const size_t parts = std::min<size_t>(2, std::ranges::count(relative, '/') + 1);
    for (const fs::path& found :
         {base.empty() ? fs::path() : fs::absolute(stated), here / relative,
          here.parent_path() / stated, locate_stated(here, stated, fits, parts),
          fs::absolute(stated), locate_stated(here, stated, [&](const fs::path& path) {
            return path.filename() != "images" && fits(path);
          })}) {
      if (found.empty() || !fits(found)) continue;
      layout.notes.push_back(str("{}: {} is not there, so {} is read.",
                                 printable(description.native()),
                                 printable((here / stated).lexically_normal().native()),
                                 printable(found.lexically_normal().native())));
      return found;
    }
    fail(
        "{}: line {}: {} does not exist; correct it, or give the folder of labels in place of this "
        "file",
        printable(description.native()), entry.line, printable((here / stated).native()));
  }

  bool keeps_labels(const fs::path& file) {
    if (may_hold_labels(file)) return true;
    if (!is_names_file(file)) layout.unused.push_back(file);
    return false;
  }

  void add_labels(const fs::path& folder, const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (keeps_labels(folder / file)) layout.labels.push_back(folder / file);
    }
  }

  void add_pictures(const fs::path& folder, const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      const fs::path path = folder / file;
      const std::string extension = extension_of(path);
      if (is_picture_file(path)) {
        layout.pictures.push_back(path);
      } else if (extension != ".txt" && extension != ".cache" && !is_description(path) &&
                 !is_names_file(path)) {
        layout.unused.push_back(path);
      }
    }
  }

  void add_pictures_of_split(const fs::path& folder, const std::string& split) {
    std::vector<std::string> files = list_files(folder, "", kAnyDepth);
    std::erase_if(files, [](const std::string& file) { return extension_of(file) == ".txt"; });
    std::vector<std::string> told_already;
    keep_split(files, folder, split, told_already);
    add_pictures(folder, files);
  }

  const AnyReading& reading_;
};

}  // namespace

bool may_hold_labels(const fs::path& file) {
  const std::string stem = lower_case(std::string(stem_of(file.native())));
  if (stem.starts_with("readme") || stem == "license" || is_names_file(file))
    return starts_with_yolo_row(file);
  if (split_kind(stem).empty() && stem != "trainval") return true;
  return !is_picture_list(file) && read_text(file).find_first_not_of(" \r\n") != std::string::npos;
}

YoloLayout find_yolo_layout(const Location& location, const AnyReading& reading) {
  LayoutFinder finder(reading);
  if (const fs::path description = governing_description(location, reading.split);
      !description.empty()) {
    finder.add_described(description);
  } else if (location.is_folder) {
    finder.add_folder(location);
  } else {
    finder.add_file(location.path);
  }
  for (auto* files : {&finder.layout.pictures, &finder.layout.labels, &finder.layout.absent,
                      &finder.layout.unused}) {
    std::ranges::sort(*files);
    files->erase(std::unique(files->begin(), files->end()), files->end());
  }
  return std::move(finder.layout);
}

std::vector<std::string> yolo_splits(const Location& location) {
  if (const fs::path description = governing_description(location, {}); !description.empty())
    return keys_of(described_splits(read_description(description), {}));
  const std::vector<std::string> folders = splits_among(location.files(".txt"));
  return folders.empty() ? keys_of(listed_splits(location, {})) : folders;
}

}  // namespace boresight::detail
