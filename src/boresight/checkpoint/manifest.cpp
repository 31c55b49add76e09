#include "boresight/checkpoint/manifest.h"

#include <algorithm>
#include <charconv>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"

namespace boresight::detail {

std::string file_checksum(std::string_view bytes) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes.size(); at += kChecksumBlock) {
    sum = checksum(bytes.substr(at, kChecksumBlock), sum);
  }
  return str("{:016x}", sum);
}

std::string seal_manifest(std::string_view rest) {
  return str(R"({{"checksum": "{}", {})", file_checksum(rest), rest);
}

bool is_part_name(std::string_view name) {
  return !name.empty() && name.size() <= 100 && name != "manifest" &&
         std::ranges::all_of(name, [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                  c == '_' || c == '-';
         });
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

}  // namespace boresight::detail
