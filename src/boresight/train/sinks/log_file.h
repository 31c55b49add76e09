// A file that grows by whole records.
#pragma once

#include <functional>
#include <memory>

#include "boresight/core/file.h"

namespace boresight::detail {

/// It opens on first use, and tries again after a failure, such as a disk that was full.
class LogFile {
 public:
  /// Given the file, returns how many of its bytes to keep.
  using Rewind = std::function<uint64_t(const File&)>;

  /// `expected` is the size that `rewind` will leave, if nothing was lost.
  LogFile(std::filesystem::path path, uint64_t expected, Rewind rewind)
      : path_(std::move(path)), size_(expected), rewind_(std::move(rewind)) {}

  void open();
  /// Unbuffered, so a kill loses nothing. A failure leaves no part of `records` behind.
  void append(std::string_view records);
  [[nodiscard]] int64_t size() const { return static_cast<int64_t>(size_); }

 private:
  std::filesystem::path path_;
  uint64_t size_;
  Rewind rewind_;
  std::unique_ptr<File> file_;
};

}  // namespace boresight::detail
