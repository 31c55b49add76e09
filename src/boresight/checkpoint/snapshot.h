// A private copy of a checkpoint's files, so that training can go on while they are written.
#pragma once

#include <span>

#include "boresight/checkpoint/checkpoint.h"
#include "boresight/core/memory.h"

namespace boresight::detail {

class Snapshot {
 public:
  struct Content {
    std::string name;
    std::string_view bytes;
  };

  /// Replaces the content. This copy is all that training waits for.
  void take(std::span<const CheckpointPart> parts);

  [[nodiscard]] const std::vector<Content>& files() const { return files_; }
  /// The tensors that must be finite, named "part/tensor".
  [[nodiscard]] const std::vector<SavedTensor>& guarded() const { return guarded_; }

 private:
  void reserve(size_t bytes);

  Column<char> buffer_;
  std::vector<Content> files_;
  std::vector<SavedTensor> guarded_;
};

}  // namespace boresight::detail
