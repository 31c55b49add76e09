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
    std::vector<std::string_view> pieces;  ///< End to end.
  };

  /// Replaces the content. This copy is all that training waits for.
  void take(std::span<const CheckpointPart> parts);
  /// Lets go of the tensors that were lent, after which the content is not valid.
  void release() { lenders_.clear(); }

  [[nodiscard]] const std::vector<Content>& files() const { return files_; }
  /// The tensors that must be finite, named "part/tensor".
  [[nodiscard]] const std::vector<SavedTensor>& guarded() const { return guarded_; }

 private:
  void reserve(size_t bytes);

  Column<char> buffer_;
  std::vector<std::shared_ptr<const void>> lenders_;
  std::vector<Content> files_;
  std::vector<SavedTensor> guarded_;
};

}  // namespace boresight::detail
