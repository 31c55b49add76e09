#include "boresight/checkpoint/json.h"

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

struct NotACount : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace

void read_json(std::string_view text, const std::string& source,
               const std::function<void(const Json&)>& read,
               const Json::parser_callback_t& filter) {
  try {
    read(Json::parse(text, [&](int depth, Json::parse_event_t event, Json& value) {
      // Copying a tree is recursive.
      if (depth > 200) fail("{}: the JSON is nested too deeply", source);
      return !filter || filter(depth, event, value);
    }));
  } catch (const Json::parse_error& error) {
    fail("{}: the JSON is not valid at byte {}", source, error.byte);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();  // It starts with "[json.exception.KIND] ".
    fail("{}: {}", source, printable(reason.substr(reason.find(' ') + 1)));
  } catch (const NotACount& error) {
    fail("{}: {} should be a whole number from 0 up", source, quote(error.what()));
  }
}

int64_t as_count(const Json& value, std::string_view name) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > uint64_t{1} << 62) {
    throw NotACount(std::string(name));
  }
  return value.get<int64_t>();
}

int64_t count_at(const Json& object, const char* key) { return as_count(object.at(key), key); }

}  // namespace boresight::detail
