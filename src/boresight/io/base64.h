// Bytes as base64 text, and back.
#pragma once

#include <string>
#include <string_view>

namespace boresight::detail {

[[nodiscard]] std::string encode_base64(std::string_view bytes);

/// Passes over line ends and padding. Throws InvalidInput, naming `what`, for any other character.
[[nodiscard]] std::string decode_base64(std::string_view text, std::string_view what);

}  // namespace boresight::detail
