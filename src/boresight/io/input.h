// The text of a file as UTF-8, however it was saved.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "boresight/core/file.h"
#include "boresight/core/memory.h"

namespace boresight::detail {

/// A plain UTF-8 file is read piece by piece, on demand. It is not mapped: a mapped file that
/// another program truncates kills its reader. Other files, and pipes, are decoded into memory.
class Input {
 public:
  explicit Input(const std::filesystem::path& path);
  Input(std::string bytes, std::string name);

  /// Safe to print.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  /// Thread-safe.
  void read_at(uint64_t offset, std::span<char> out) const;
  /// Up to `count` bytes.
  [[nodiscard]] std::string slice(uint64_t offset, size_t count) const;

  /// Whether the open file has been written to since. Deleting or replacing it does not count.
  [[nodiscard]] bool was_rewritten() const { return file_ && stamp() != stamp_; }
  /// Reads it all into memory, so that later changes to the file no longer show.
  void hold(size_t threads);
  /// The whole text, after hold().
  [[nodiscard]] std::string_view held() const {
    return held_.empty() ? std::string_view(text_) : std::string_view(held_.data(), held_.size());
  }

 private:
  /// The size, and the time of the last write.
  [[nodiscard]] std::array<int64_t, 3> stamp() const;

  std::array<int64_t, 3> stamp_{};
  std::string name_;
  std::unique_ptr<File> file_;
  std::string text_;
  Column<char> held_;
  uint64_t size_ = 0;
};

}  // namespace boresight::detail
