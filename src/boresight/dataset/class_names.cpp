#include "boresight/dataset/class_names.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/stated_paths.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

int64_t yaml_count(const YamlNode& node, const std::string& source) {
  const std::string place = str("{}: line {}", source, node.line);
  const double value = parse_number(node.text, place);
  if (value < 0 || value > kMaxYoloClass || value != std::floor(value))
    fail("{}: {} must be a whole number from 0 to {}", place, value, kMaxYoloClass);
  return static_cast<int64_t>(value);
}

YoloClasses classes_on_lines(const fs::path& path) {
  YoloClasses classes{printable(path.native())};
  const std::string text = read_text(path);
  for (TextRows rows(text, path.native(), TextRows::kLiteralLines); rows.next();)
    classes.names.emplace(classes.names.size(), unicode_name(rows[0]));
  return classes;
}

YoloClasses classes_described(const fs::path& path) {
  const YamlNode root = read_description(path);
  YoloClasses classes{printable(path.native())};
  const YamlNode* const names = root.find("names");
  const YamlNode* const count = root.find(is_yaml(path) ? "nc" : "classes");
  if (names != nullptr && names->kind != YamlNode::kScalar) {
    const size_t step = names->kind == YamlNode::kMapping ? 2 : 1;
    for (size_t i = 0; i < names->items.size(); i += step) {
      const int64_t index =
          step == 2 ? yaml_count(names->items[i], classes.source) : static_cast<int64_t>(i);
      classes.names[index] = unicode_name(names->items[i + step - 1].text);
    }
  } else if (const fs::path file =
                 names == nullptr ? fs::path() : locate_stated(path.parent_path(), names->text);
             fs::is_regular_file(file)) {
    classes = classes_on_lines(file);
  } else if (const std::vector<fs::path> beside = descriptions_in(fs::absolute(path).parent_path());
             names != nullptr && !beside.empty() && !is_description(beside.back())) {
    classes = classes_on_lines(beside.back());  // The file that it names was renamed.
  } else if (count != nullptr) {
    for (int64_t index = yaml_count(*count, classes.source); index-- > 0;) classes.names[index];
  } else {
    fail("{}: there is no list of \"names\"; add one, as in names: [cat, dog]", classes.source);
  }
  if (const YamlNode* shape = root.find("kpt_shape");
      shape != nullptr && shape->items.size() == 2) {
    classes.keypoints = yaml_count(shape->items[0], classes.source);
    classes.keypoint_numbers = yaml_count(shape->items[1], classes.source) == 2 ? 2 : 3;
  }
  return classes;
}

YoloClasses classes_in_file(const fs::path& path) {
  return is_description(path) ? classes_described(path) : classes_on_lines(path);
}

bool describes_classes(const fs::path& path) {
  try {
    const YamlNode root = read_description(path);
    return root.find("names") != nullptr ||
           (root.find("nc") != nullptr && root.find("train") != nullptr);
  } catch (const Error&) {
    return false;  // Some other program's file.
  }
}

}  // namespace

bool is_yaml(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".yaml" || extension == ".yml";
}

bool is_description(const fs::path& path) { return is_yaml(path) || extension_of(path) == ".data"; }

bool is_names_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  const std::string stem = lower_case(std::string(stem_of(path.native())));
  return extension == ".names" || extension == ".labels" ||
         (extension == ".txt" && (stem == "classes" || stem == "names" || stem == "labels") &&
          !starts_with_yolo_row(path));
}

YamlNode read_description(const fs::path& path) {
  if (is_yaml(path)) return read_yaml(path);
  YamlNode root{.kind = YamlNode::kMapping};
  const std::string text = read_text(path);
  for (TextRows rows(text, path.native(), TextRows::kWholeLines); rows.next();) {
    const std::vector<std::string> sides = split(rows[0], '=');
    if (sides.size() != 2) rows.refuse("write it as key = value");
    for (const std::string& side : sides) {
      const bool quoted = side.size() > 1 && side.starts_with('"') && side.ends_with('"');
      root.items.push_back(
          {.line = rows.line(), .text = quoted ? side.substr(1, side.size() - 2) : side});
    }
  }
  return root;
}

std::vector<fs::path> descriptions_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::vector<fs::path> other_yaml;
  bool holds_data = false;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path& path = entry.path();
    if (path.filename().native().starts_with('.')) continue;
    const std::string stem = lower_case(std::string(stem_of(path.native())));
    if (is_yaml(path)) {
      (stem == "data" || stem == "dataset" ? found : other_yaml).push_back(path);
    } else if (is_description(path) ? describes_classes(path) : is_names_file(path)) {
      found.push_back(path);
    } else if (stem == "images" || !split_kind(stem).empty()) {
      holds_data = true;
    }
  }
  if (holds_data && std::ranges::none_of(found, is_yaml)) {
    std::erase_if(other_yaml, std::not_fn(describes_classes));
    if (other_yaml.size() == 1) found.push_back(other_yaml[0]);
  }
  std::ranges::sort(found, {}, [](const fs::path& path) {
    return std::tuple(!is_yaml(path), !is_description(path), path);
  });
  return found;
}

YoloClasses read_class_names(const std::string& names) {
  std::error_code ignored;
  // One word is a name, unless it looks like a file's: a mistyped path must not become a class.
  const bool is_list =
      names.find(',') != std::string::npos || names.find_first_of("./\\") == std::string::npos;
  if (!is_list || fs::is_other(names, ignored) || fs::is_regular_file(names, ignored)) {
    YoloClasses classes = classes_in_file(names);
    if (classes.names.empty())
      fail("{}: there are no class names; put one on each line", classes.source);
    return classes;
  }
  YoloClasses classes{"`names`"};
  for (const std::string& name : split(names, ',')) {
    if (name.empty())
      fail("`names` has an empty name in {}; give one for each class", quote(names));
    classes.names.emplace(classes.names.size(), unicode_name(name));
  }
  return classes;
}

fs::path nearest_description(const fs::path& folder) {
  fs::path at = (fs::absolute(folder) / "").lexically_normal().parent_path();
  for (int level = 0; level < 3; ++level, at = at.parent_path()) {
    if (const auto found = descriptions_in(at); !found.empty()) return found[0];
  }
  return {};
}

YoloClasses find_class_names(const fs::path& folder) {
  const fs::path file = nearest_description(folder);
  return file.empty() ? YoloClasses() : classes_in_file(file);
}

}  // namespace boresight::detail
