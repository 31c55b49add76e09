#include "boresight/formats/splits.h"

#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/formats/text_folder.h"

namespace boresight::detail {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

// "val" fits every spelling of that split, and "val2017" only itself.
bool fits_split(const std::string& name, const std::string& wanted) {
  const bool general =
      !split_kind(wanted).empty() && wanted.find_first_of("0123456789") == std::string::npos;
  return name == wanted || (general && split_kind(name) == split_kind(wanted));
}

// The outermost folder of `file` that names a split, or is `wanted`.
std::string split_folder(const std::filesystem::path& file, const std::string& wanted) {
  for (const std::filesystem::path& part : file.parent_path()) {
    if (part == wanted || !split_kind(part.native()).empty()) return part;
  }
  return {};
}

}  // namespace

std::string split_kind(std::string_view name) {
  std::string word = lower_case(std::string(name));
  if (word.starts_with("obj_") && word.ends_with("_data")) word = word.substr(4, word.size() - 9);
  word.erase(word.find_last_not_of("0123456789_-") + 1);
  if (is_any_of(word, {"train", "training"})) return "train";
  if (is_any_of(word, {"val", "valid", "validation"})) return "val";
  return is_any_of(word, {"test", "testing"}) ? "test" : "";
}

bool keep_split(std::vector<std::string>& files, const std::filesystem::path& folder,
                const std::string& wanted) {
  std::set<std::string> present;
  for (const std::string& file : files) {
    if (file.find('/') != std::string::npos) present.insert(split_folder(file, wanted));
  }
  present.erase("");
  if (present.empty()) return false;
  const auto like_first = [&](const std::string& name) {
    return split_kind(name) == split_kind(*present.begin());
  };
  if (wanted.empty() && std::ranges::all_of(present, like_first)) return true;
  const std::string split = wanted.empty() ? "val" : wanted;
  std::erase_if(files, [&](const std::string& file) {
    return !fits_split(split_folder(file, wanted), split);
  });
  if (files.empty()) {
    fail("{}: there is no split {}, only {}; choose one with --split", printable(folder.native()),
         quote(split), printable(joined(std::vector(present.begin(), present.end()))));
  }
  return true;
}

bool has_split_folder(const std::filesystem::path& path, const std::string& wanted) {
  std::error_code not_a_folder;
  for (const std::filesystem::path& folder : {path, path / "labels"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, not_a_folder)) {
      if (fits_split(entry.path().filename(), wanted) && entry.is_directory()) return true;
    }
  }
  return false;
}

void require_split_in_path(const std::filesystem::path& path, const std::string& wanted) {
  const auto fits = [&](const std::filesystem::path& part) { return fits_split(part, wanted); };
  if (wanted.empty() || std::ranges::any_of(std::filesystem::absolute(path), fits)) return;
  fail("{}: there is no folder or list for the split {}; leave out --split to score all of it",
       printable(path.native()), quote(wanted));
}

bool may_hold_labels(const std::filesystem::path& file) {
  const std::string stem = lower_case(std::string(stem_of(file.native())));
  if (is_names_file(file) || stem == "readme" || stem.starts_with("readme.")) return false;
  if (split_kind(stem).empty() && stem != "trainval") return true;
  const std::string text = read_text(file);
  TextRows rows(text, file.native(), TextRows::kWholeLines);
  return rows.next() && !is_picture(rows[0]);
}

bool is_picture(const std::filesystem::path& file) {
  return is_any_of(lower_case(file.extension()),
                   {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"});
}

bool is_names_file(const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  return is_any_of(extension, {".names", ".labels"}) ||
         (extension == ".txt" && is_any_of(lower_case(std::string(stem_of(file.native()))),
                                           {"classes", "names", "labels"}));
}

}  // namespace boresight::detail
