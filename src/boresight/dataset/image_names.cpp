#include "boresight/dataset/image_names.h"

#include <algorithm>
#include <unordered_set>

#include "boresight/core/text.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

void add_key(std::unordered_map<std::string, uint32_t>& keys, std::string key, uint32_t index) {
  const auto [entry, is_new] = keys.try_emplace(std::move(key), index);
  if (!is_new && entry->second != index) entry->second = NameIndex::kAmbiguous;
}

uint32_t find_key(const std::unordered_map<std::string, uint32_t>& keys, const std::string& key) {
  const auto entry = keys.find(key);
  return entry == keys.end() ? kNone : entry->second;
}

// "a/b/c", "b/c" and "c".
std::vector<std::string> ends_of(const std::string& path) {
  std::vector<std::string> ends = {path};
  for (size_t at = 0; (at = path.find('/', at)) != std::string::npos;)
    ends.push_back(path.substr(++at));
  return ends;
}

// No path holds the separator, so this key is never that of a name without an extension.
std::string with_extension(const std::string& path, const ImageName& name) {
  return path + '\0' + name.extension;
}

}  // namespace

Id as_number(const Id& id) {
  const std::string text = id.str();
  const bool digits = !text.empty() && text.size() <= 18 &&
                      text.find_first_not_of("0123456789") == std::string::npos;
  return digits ? Id::from_number(text) : id;
}

ImageName::ImageName(std::string_view given, bool has_extension) {
  if (has_extension) given = without_gzip(given);
  for (size_t end = 0; (end = given.find_first_of("/\\")) != std::string_view::npos;) {
    const std::string_view folder = given.substr(0, end);
    given.remove_prefix(end + 1);
    constexpr std::string_view kKinds[] = {"",           ".",           "images",     "labels",
                                           "JPEGImages", "Annotations", "annotations"};
    if (std::ranges::count(kKinds, folder) == 0) path.append(unicode_name(folder)).push_back('/');
  }
  const size_t dot = has_extension ? std::min(given.rfind('.'), given.size()) : given.size();
  path += unicode_name(given.substr(0, dot));
  extension = lower_case(std::string(given.substr(dot)));
}

NameIndex::NameIndex(const std::vector<ImageName>& names) {
  for (uint32_t i = 0; i < names.size(); ++i) {
    if (names[i].path.empty()) continue;
    const std::string stem(names[i].stem());
    add_key(stems_, stem, i);
    if (const Id number = as_number(stem); number.is_integer()) add_key(numbers_, number.str(), i);
  }
  for (uint32_t i = 0; i < names.size(); ++i) {
    if (find_key(stems_, std::string(names[i].stem())) != kAmbiguous) continue;
    add_key(wholes_, names[i].path, i);
    add_key(wholes_, with_extension(names[i].path, names[i]), i);
    for (const std::string& end : ends_of(names[i].path)) {
      add_key(ends_, with_extension(end, names[i]), i);
      add_key(ends_, end, i);
    }
  }
}

uint32_t NameIndex::find(const ImageName& name) const {
  const std::string stem(name.stem());
  const uint32_t index = find_key(stems_, stem);
  if (index == kNone) return find_key(numbers_, as_number(stem).str());
  if (index != kAmbiguous) return index;
  for (const std::string& end : ends_of(name.path)) {
    if (!ends_.contains(end)) continue;
    for (const Keys* keys : {&wholes_, &ends_}) {
      for (const std::string& key : {end, with_extension(end, name)}) {
        if (const uint32_t found = find_key(*keys, key); found < kAmbiguous) return found;
      }
    }
    break;
  }
  return kAmbiguous;
}

std::vector<std::string> image_ids_of(const std::vector<std::string>& files, Table& table,
                                      Problems* problems) {
  std::vector<ImageName> names;
  std::unordered_set<std::string> stems;
  for (const std::string& file : files) stems.emplace(names.emplace_back(file).stem());
  const bool by_path = stems.size() < names.size();
  size_t shared = names.empty() ? 0 : names[0].path.rfind('/') + 1;
  for (const ImageName& name : names) {
    while (name.path.compare(0, shared, names[0].path, 0, shared) != 0)
      shared = shared < 2 ? 0 : names[0].path.rfind('/', shared - 2) + 1;
  }
  std::vector<std::string> ids(files.size());
  std::unordered_map<std::string, size_t> owners;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string id = by_path ? names[i].path.substr(shared) : std::string(names[i].stem());
    attempt(problems, Problems::kSameName, [&] {
      if (const size_t first = owners.try_emplace(id, i).first->second; first != i) {
        fail("{} and {} have the same name, which is what identifies an image; rename one",
             printable(files[first]), printable(files[i]));
      }
      ids[i] = id;
    });
  }
  if (by_path) {
    table.notes.push_back(
        str("Images in different folders have the same name, so each id is a path, such as {}.",
            quote(ids[0])));
  }
  const auto escaped = [](const std::string& file) {
    const std::string_view stem = stem_of(file);
    return std::ranges::count(unicode_name(stem), '%') > std::ranges::count(stem, '%');
  };
  if (const auto first = std::ranges::find_if(files, escaped); first != files.end()) {
    table.warnings.push_back(
        str("{}: its name is not UTF-8 ({} in all), so its image is called {}. Other programs will "
            "not find the file by that: rename it.",
            printable(*first), counted(std::ranges::count_if(files, escaped), "file"),
            quote(unicode_name(stem_of(*first)))));
  }
  return ids;
}

}  // namespace boresight::detail
