#include "boresight/dataset/splits.h"

#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

bool fits_split(const std::string& name, const std::string& wanted) {
  const bool general =
      !split_kind(wanted).empty() && wanted.find_first_of("0123456789") == std::string::npos;
  return name == wanted || (general && split_kind(name) == split_kind(wanted));
}

// A folder that is named `wanted` counts as a split too.
std::string split_of(const std::string& file, const std::string& wanted, SplitNames where) {
  const size_t name = file.rfind('/') + 1;
  const size_t stop = where == SplitNames::kFolders ? name : file.size();
  for (size_t start = 0, end = 0; start < stop; start = end + 1) {
    end = std::min(file.find_first_of(start < name ? "/" : "_-. ", start), stop);
    const std::string part = file.substr(start, end - start);
    if (!part.empty() && (part == wanted || !split_kind(part).empty())) return part;
  }
  return {};
}

std::vector<std::string> splits_of(const std::vector<std::string>& files, const std::string& wanted,
                                   SplitNames where) {
  std::set<std::string> present;
  for (const std::string& file : files) present.insert(split_of(file, wanted, where));
  present.erase("");
  return {present.begin(), present.end()};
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

std::vector<std::string> choose_splits(const std::vector<std::string>& present,
                                       const std::string& wanted,
                                       const std::filesystem::path& source,
                                       std::vector<std::string>& notes) {
  const auto like_first = [&](const std::string& name) {
    return split_kind(name) == split_kind(present[0]);
  };
  std::vector<std::string> chosen = present;
  const std::string split = wanted.empty() ? "val" : wanted;
  if (!wanted.empty() || !std::ranges::all_of(present, like_first))
    std::erase_if(chosen, [&](const std::string& name) { return !fits_split(name, split); });
  if (chosen.empty()) {
    fail("{}: there is no split {}{}", printable(source.native()), quote(split),
         present.empty() ? ", nor any other; name one, or give the folder of labels"
                         : str(", only {}; choose one with `split`", printable(joined(present))));
  }
  if (wanted.empty() && chosen.size() < present.size()) {
    notes.push_back(str("{}: the split {} is read, out of {}. `split` chooses another.",
                        printable(source.native()), printable(joined(chosen, " with ")),
                        printable(joined(present))));
  }
  if (wanted.empty() && split_kind(chosen[0]) != "val") {
    notes.push_back(str("{}: there is no validation split, so {} is read.",
                        printable(source.native()), printable(joined(chosen, " with "))));
  }
  return chosen;
}

std::vector<std::string> splits_among(const std::vector<std::string>& files, SplitNames where) {
  return splits_of(files, {}, where);
}

bool keep_split(std::vector<std::string>& files, const std::filesystem::path& folder,
                const std::string& wanted, std::vector<std::string>& notes, SplitNames where) {
  const std::vector<std::string> present = splits_of(files, wanted, where);
  if (present.empty()) return false;
  const std::vector<std::string> chosen = choose_splits(present, wanted, folder, notes);
  if (wanted.empty() && chosen.size() == present.size()) return true;
  std::erase_if(files, [&](const std::string& file) {
    return std::ranges::count(chosen, split_of(file, wanted, where)) == 0;
  });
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

std::string split_in_name(const std::filesystem::path& path, const std::string& wanted) {
  const std::filesystem::path whole = (absolute(path) / "").lexically_normal().parent_path();
  for (const std::filesystem::path& part : {whole.filename(), whole.parent_path().filename()}) {
    std::string name = split_of(part, wanted, SplitNames::kFoldersAndFiles);
    if (!name.empty()) return name;
  }
  return {};
}

bool is_named_for_split(const std::filesystem::path& file, const std::string& wanted) {
  return fits_split(split_in_name(file, wanted), wanted);
}

void require_split_in_path(const std::filesystem::path& path, const std::string& wanted) {
  const auto fits = [&](const std::filesystem::path& part) {
    return fits_split(part, wanted) || fits_split(part.stem(), wanted);
  };
  if (wanted.empty() || std::ranges::any_of(std::filesystem::absolute(path), fits)) return;
  fail("{}: there is no folder or list for the split {}; leave out `split` to score all of it",
       printable(path.native()), quote(wanted));
}

}  // namespace boresight::detail
