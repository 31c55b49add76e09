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

constexpr bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
constexpr bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/// The most that a gzip file may unpack to, as a multiple of its size. Real files stay under 50.
inline constexpr size_t kMaxGzipRatio = 300;

/// Undoes gzip, UTF-16, UTF-32 and a byte-order mark. `name` is for errors.
[[nodiscard]] std::string decode_text(std::string bytes, const std::string& name);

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
