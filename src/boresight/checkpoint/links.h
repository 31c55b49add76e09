// The links in a folder of checkpoints: "latest", "best" and the other labels.
#pragma once

#include "boresight/checkpoint/index.h"

namespace boresight::detail {

/// Points each link at its checkpoint. Readers go by manifests, so links may fail, as on FAT.
void write_links(const std::filesystem::path& folder, const CheckpointIndex::Links& links);

/// Removes the links whose labels have no checkpoint any more.
void remove_stale_links(const std::filesystem::path& folder, const CheckpointIndex::Links& links);

/// Copying a run with `cp -rL` or zip turns its links into folders, which a link cannot replace.
/// This removes those that are empty or repeat a sound checkpoint. If there is no other checkpoint
/// they become the store's own. The rest are renamed, each with a line in `warnings`.
void undo_copied_links(const std::filesystem::path& folder, std::vector<std::string>& warnings);

/// Renames `path` to the first free name that adds `suffix` to it once or more, and returns that.
std::filesystem::path set_aside(const std::filesystem::path& path, const char* suffix);

}  // namespace boresight::detail
