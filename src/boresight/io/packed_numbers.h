// Little-endian numbers of any usual type, widened to doubles.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace boresight::detail {

/// `kind` is 'i', 'u' or 'f', and `size` is in bytes. Empty for a type that does not exist.
[[nodiscard]] std::optional<std::vector<double>> unpack_numbers(std::string_view bytes, char kind,
                                                                size_t size);

}  // namespace boresight::detail
