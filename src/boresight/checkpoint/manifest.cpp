#include "boresight/checkpoint/manifest.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"

namespace boresight::detail {

std::string file_checksum(std::span<const std::string_view> pieces) {
  uint64_t sum = 0;
  std::string block;  // Gathers a block that spans pieces.
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::string_view taken = piece.substr(0, kChecksumBlock - block.size());
      piece.remove_prefix(taken.size());
      if (taken.size() == kChecksumBlock) {
        sum = checksum(taken, sum);
      } else if (block.append(taken).size() == kChecksumBlock) {
        sum = checksum(block, sum);
        block.clear();
      }
    }
  }
  return str("{:016x}", block.empty() ? sum : checksum(block, sum));
}

std::string seal_manifest(std::string_view rest) {
  return str(R"({{"checksum": "{}", {})", file_checksum({&rest, 1}), rest);
}

bool is_part_name(std::string_view name) {
  return !name.empty() && name.size() <= 100 && name != "manifest" &&
         std::ranges::all_of(name, [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                  c == '_' || c == '-';
         });
}

void require_part_name(std::string_view name) {
  if (!is_part_name(name)) {
    fail("{} cannot name a part; use letters, digits, _ and -", quote(name));
  }
}

bool is_label(std::string_view name) {
  if (name == "latest" || name == "best" || name == "final") return true;
  return (name.starts_with("highest-") || name.starts_with("lowest-")) &&
         !name.ends_with(".copy") && as_label(std::string(name)) == name;
}

std::string as_label(std::string text) {
  std::ranges::replace_if(text, [](uint8_t c) { return c == '/' || c < ' '; }, '_');
  return text;
}

std::string checkpoint_name(uint64_t serial, int64_t step) {
  return str("{:06}-step-{}", serial, step);
}

std::optional<uint64_t> checkpoint_serial(std::string_view name) {
  uint64_t serial = 0;
  const auto result = std::from_chars(name.data(), name.data() + name.size(), serial);
  const std::string_view rest = name.substr(result.ptr - name.data());
  if (result.ec != std::errc() || !rest.starts_with("-step-") || rest.size() == 6 ||
      rest.find_first_not_of("0123456789", 6) != std::string_view::npos) {
    return std::nullopt;
  }
  return serial;
}

void move_folder(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_file(to, "create");
}

void remove_checkpoint(const std::filesystem::path& path) {
  const std::filesystem::path removing = path.parent_path() / kRemovingFolder;
  std::error_code ignored;
  std::filesystem::rename(path, removing, ignored);
  std::filesystem::remove_all(removing, ignored);
}

}  // namespace boresight::detail
