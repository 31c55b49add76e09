#include "boresight/checkpoint/links.h"

#include <algorithm>

#include "boresight/checkpoint/manifest.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_named_as_labels(const fs::path& folder, fs::file_type type) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (is_label(entry->path().filename().native()) &&
        entry->symlink_status(ignored).type() == type) {
      found.push_back(entry->path());
    }
  }
  return found;
}

// -1 if the manifest is damaged.
int64_t step_of_copy(const fs::path& copy) {
  try {
    return Checkpoint(copy).info().step;
  } catch (const InvalidInput&) {
    return -1;
  }
}

bool has_sound_original(const fs::path& copy, const std::vector<fs::path>& checkpoints) {
  const std::string ending = str("-step-{}", step_of_copy(copy));
  return std::ranges::any_of(checkpoints, [&](const fs::path& path) {
    if (!path.native().ends_with(ending)) return false;
    try {
      Checkpoint(path).verify();
      return read_file(path / kManifestFile) == read_file(copy / kManifestFile);
    } catch (const InvalidInput&) {
      return false;
    }
  });
}

}  // namespace

void write_links(const fs::path& folder, const CheckpointIndex::Links& links) {
  for (const auto& [label, target] : links) {
    std::error_code error;
    if (fs::read_symlink(folder / label, error) == target.filename()) continue;
    fs::remove(folder / ".link", error);
    fs::create_directory_symlink(target.filename(), folder / ".link", error);
    if (!error) fs::rename(folder / ".link", folder / label, error);
  }
}

void remove_stale_links(const fs::path& folder, const CheckpointIndex::Links& links) {
  for (const fs::path& link : entries_named_as_labels(folder, fs::file_type::symlink)) {
    std::error_code ignored;
    if (!links.contains(link.filename().native())) fs::remove(link, ignored);
  }
}

void undo_copied_links(const fs::path& folder, std::vector<std::string>& warnings) {
  std::vector<fs::path> copies = entries_named_as_labels(folder, fs::file_type::directory);
  if (copies.empty()) return;
  std::vector<fs::path> checkpoints = list_checkpoints(folder);
  const bool adopt = checkpoints.empty();
  std::ranges::sort(copies, {}, step_of_copy);
  for (const fs::path& copy : copies) {
    std::error_code ignored;
    if (fs::is_empty(copy, ignored) || has_sound_original(copy, checkpoints)) {
      remove_checkpoint(copy);
    } else if (const int64_t step = step_of_copy(copy); adopt && step >= 0) {
      checkpoints.push_back(folder / checkpoint_name(checkpoints.size() + 1, step));
      move_folder(copy, checkpoints.back());
    } else {
      warnings.push_back(str("{} was a folder, where a link belongs; it is now {}",
                             printable(copy.native()),
                             printable(set_aside(copy, ".copy").filename().native())));
    }
  }
}

fs::path set_aside(const fs::path& path, const char* suffix) {
  fs::path aside = path;
  do aside += suffix;
  while (fs::exists(aside));
  move_folder(path, aside);
  return aside;
}

}  // namespace boresight::detail
