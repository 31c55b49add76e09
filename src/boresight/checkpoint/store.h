// Writing checkpoints: in the background, and whole or not at all.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "boresight/checkpoint/checkpoint.h"

namespace boresight {

/// A folder of checkpoints with one writer. Use it from one thread at a time.
///
/// A checkpoint is written under a temporary name, synced, and committed by one rename. Only then
/// are older ones pruned, and the links "latest", "best" and "final" moved. In a forked child a
/// store has nothing to wait for, and cannot save.
class CheckpointStore {
 public:
  /// Keeps the checkpoints of the last `keep` steps (0 for all), and each one that has a label.
  /// Throws Error if `folder` has another writer, or if its file system cannot rename folders.
  explicit CheckpointStore(const std::filesystem::path& folder, int keep = 3);
  /// Lets a write finish, but cannot report its failure: call wait() first.
  ~CheckpointStore();
  CheckpointStore(const CheckpointStore&) = delete;
  CheckpointStore& operator=(const CheckpointStore&) = delete;

  /// What was found amiss when the folder was opened, such as a file system without locks.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// find_checkpoint's latest. Damaged newer ones are renamed to NAME.damaged and never pruned.
  [[nodiscard]] std::optional<Checkpoint> resume(std::vector<std::string>& warnings);

  /// Waits for the previous write, copies `parts`, and returns: the caller may change them at once.
  /// The store keeps the copy's memory for the next call, and holds lent tensors until wait().
  void save(std::span<const CheckpointPart> parts, const CheckpointInfo& info);

  /// Whether a write is under way.
  [[nodiscard]] bool busy() const;

  /// Waits for the write, and throws its failure. Returns the new checkpoint's folder, once.
  std::optional<std::filesystem::path> wait();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace boresight
