// Reading the small JSON files that describe checkpoints and runs.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace boresight::detail {

using Json = nlohmann::ordered_json;

/// Parses `text` and hands it to `read`. Invalid JSON, and a member that `read` finds missing or of
/// the wrong type, throw InvalidInput that names `source`. `filter` is nlohmann's parser callback.
void read_json(std::string_view text, const std::string& source,
               const std::function<void(const Json&)>& read,
               const Json::parser_callback_t& filter = nullptr);

/// For use within read_json: a whole number from 0 to 2^62. `name` is for the error.
[[nodiscard]] int64_t as_count(const Json& value, std::string_view name);
[[nodiscard]] int64_t count_at(const Json& object, const char* key);

}  // namespace boresight::detail
