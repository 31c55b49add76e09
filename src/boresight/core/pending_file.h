// Writing a file piece by piece, so that it still appears whole or not at all.
#pragma once

#include <optional>

#include "boresight/core/file.h"

namespace boresight::detail {

/// The bytes go to a temporary file beside `path`, which is removed unless commit() is reached.
/// Creates missing folders. A pipe or a device, such as /dev/stdout, is written to directly.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  void write(std::string_view bytes) { file_->write(bytes); }
  /// For a library that opens the file itself.
  [[nodiscard]] const std::filesystem::path& temporary() const { return temporary_; }
  /// Replaces `path`, durably.
  void commit();

 private:
  std::filesystem::path target_;  // Empty once nothing is left to rename.
  std::filesystem::path temporary_;
  std::optional<File> file_;
};

}  // namespace boresight::detail
