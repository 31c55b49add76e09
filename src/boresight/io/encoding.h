// Turning a file's bytes into UTF-8 text.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace boresight::detail {

/// The most that a gzip file may unpack to, as a multiple of its size. Real files stay under 50.
inline constexpr size_t kMaxGzipRatio = 300;

/// Whether decode_text would leave text that starts with these four bytes as it is.
[[nodiscard]] bool is_plain_text(std::string_view head);

/// Undoes gzip, UTF-16, UTF-32 and a byte-order mark. `name` is for errors.
[[nodiscard]] std::string decode_text(std::string bytes, const std::string& name);

/// From the encoding that iconv knows by that name. Throws InvalidInput if the bytes are not in it.
[[nodiscard]] std::string to_utf8(std::string_view bytes, const std::string& encoding,
                                  const std::string& name);

/// A whole file, decoded. Throws InvalidInput if it is not Unicode: no other encoding is guessed.
[[nodiscard]] std::string read_text(const std::filesystem::path& path);

[[nodiscard]] bool is_ascii(std::string_view text);

/// A file's name as Unicode in its composed form (NFC), so that macOS's accents equal everyone
/// else's. In a name that is not UTF-8, each byte past ASCII is written as in "%E9".
[[nodiscard]] std::string unicode_name(std::string_view name);

}  // namespace boresight::detail
