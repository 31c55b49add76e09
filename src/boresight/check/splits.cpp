#include "boresight/check/splits.h"

#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/splits.h"

namespace boresight::detail {
namespace {

struct SplitSource {
  std::filesystem::path path;
  std::string split;  // Empty where the path is one split.
  std::string name;
};

std::string name_of_undivided(const std::filesystem::path& path, bool alone) {
  const std::filesystem::path plain = (path / "").lexically_normal().parent_path();
  for (const std::filesystem::path& part : {plain.filename() / "-", plain.filename(), plain}) {
    const auto named = splits_among({part}, SplitNames::kFoldersAndFiles);
    if (!named.empty()) return named[0];
  }
  return alone ? "all" : path.native();
}

std::vector<SplitSource> split_sources(std::span<const std::filesystem::path> paths,
                                       const std::string& wanted) {
  std::vector<SplitSource> sources;
  for (const std::filesystem::path& path : paths) {
    const std::vector<std::string> splits =
        wanted.empty() ? list_splits(path) : std::vector{wanted};
    for (const std::string& split : splits) sources.push_back({path, split, split});
    if (splits.empty()) sources.push_back({path, "", name_of_undivided(path, paths.size() == 1)});
  }
  std::ranges::stable_sort(sources, {}, [](const SplitSource& source) {
    const std::string kind = split_kind(source.name);
    return kind == "train" ? 0 : kind == "val" ? 1 : 2;
  });
  std::set<std::string> names;
  for (SplitSource& source : sources) {
    while (!names.insert(source.name).second) source.name += str(" of {}", source.path.native());
  }
  return sources;
}

void add_new(std::vector<std::string>& messages, const std::vector<std::string>& more) {
  for (const std::string& message : more) {
    if (std::ranges::find(messages, message) == messages.end()) messages.push_back(message);
  }
}

// Once each, though two splits may share a file. Unreadable pictures are met again when decoded.
void add_reading_problems(Problems& problems, DatasetCheck& result) {
  std::ranges::sort(problems.entries, {}, &Problems::Entry::message);
  const std::string* last = nullptr;
  for (const Problems::Entry& entry : problems.entries) {
    if (entry.kind == Problems::kUnreadablePicture || (last && *last == entry.message)) continue;
    result.problems[entry.kind == Problems::kSameName ? kDuplicateImage : kBadShape].push_back(
        {entry.message});
    last = &entry.message;
  }
}

}  // namespace

std::vector<CheckedSplit> read_all_splits(std::span<const std::filesystem::path> paths,
                                          const Settings& settings, size_t threads,
                                          DatasetCheck& result) {
  Problems problems;
  AnyReading reading = reading_from(settings, threads);
  reading.as_written = true;
  reading.problems = &problems;
  std::vector<CheckedSplit> splits;
  for (const SplitSource& source : split_sources(paths, reading.split)) {
    reading.split = source.split;
    CheckedSplit split{source.name};
    try {
      split.truth = read_any_truth(source.path, reading);
    } catch (const Error& error) {
      // A test split is often named, and then not supplied or not labelled.
      if (splits.empty() || split_kind(source.split) != "test") throw;
      result.warnings.push_back(
          str("The split {} is not checked. {}", quote(source.name), error.what()));
      continue;
    }
    const bool placed = split.truth.boxes_from_centres || split.truth.in_fractions;
    split.pictures = find_all_pictures(split.truth, placed ? "" : reading.images);
    if (!split.truth.in_fractions) add_new(result.warnings, split.truth.warnings);
    add_new(result.notes, split.truth.notes);
    splits.push_back(std::move(split));
  }
  add_reading_problems(problems, result);
  return splits;
}

}  // namespace boresight::detail
