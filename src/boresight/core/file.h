// Reading and writing files. Failures throw FileError, which names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace boresight::detail {

/// An open file descriptor.
class File {
 public:
  /// `flags` as for open(2).
  File(std::filesystem::path path, int flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// False for a pipe or a device, which has no size and cannot be read twice.
  [[nodiscard]] bool is_regular() const;
  [[nodiscard]] uint64_t size() const;

  /// Fills `out`, or throws if the file ends first. Thread-safe.
  void read_at(uint64_t offset, std::span<char> out) const;
  [[nodiscard]] std::string read_rest();
  void write(std::string_view bytes);
  void sync();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

[[nodiscard]] std::string read_file(const std::filesystem::path& path);

/// Replaces a file whole or not at all, even across a power cut. Creates missing folders.
/// A pipe or a device, such as /dev/stdout, is written to directly.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws unless a file or a folder could be written at `path`. Call it before long work.
void require_creatable(const std::filesystem::path& path, bool folder = false);

/// Makes the creations and renames in a folder durable.
void sync_folder(const std::filesystem::path& folder);

}  // namespace boresight::detail
