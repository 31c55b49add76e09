// The files of page/, joined.
#pragma once

#include <string_view>

namespace boresight::detail {

[[nodiscard]] std::string_view page_template();

}  // namespace boresight::detail
