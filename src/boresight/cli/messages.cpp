#include "boresight/cli/messages.h"

#include <algorithm>
#include <cstdio>

#include "boresight/core/setting_spec.h"

namespace boresight::detail {
namespace {

// Where the next array of messages starts and ends. Inside a JSON string every quote is escaped,
// so users' text cannot pose as a key.
std::pair<size_t, size_t> next_message_array(std::string_view json) {
  size_t start = json.size();
  for (const std::string_view key : {"\"warnings\": [", "\"notes\": [", "\"skipped\": ["}) {
    if (const size_t at = json.find(key); at != json.npos) start = std::min(start, at + key.size());
  }
  size_t end = start;
  for (bool quoted = false; end < json.size() && (quoted || json[end] != ']'); ++end) {
    if (json[end] == '"') quoted = !quoted;
    if (json[end] == '\\') ++end;
  }
  return {start, std::min(end, json.size())};
}

}  // namespace

FlagSpeller::FlagSpeller(std::ostream& target, const std::set<std::string>& flags, bool json)
    : std::ostream(this), target_(target), flags_(flags), json_(json) {}

std::streamsize FlagSpeller::xsputn(const char* text, std::streamsize count) {
  std::string_view rest(text, count);
  if (!json_) return target_ << spelled(rest) ? count : 0;
  while (rest.find('`') != rest.npos) {
    const auto [start, end] = next_message_array(rest);
    target_ << rest.substr(0, start) << spelled(rest.substr(start, end - start));
    rest.remove_prefix(end);
  }
  return target_ << rest ? count : 0;
}

int FlagSpeller::overflow(int character) {
  return character == EOF || target_.put(static_cast<char>(character)) ? 0 : EOF;
}

int FlagSpeller::sync() { return target_.flush() ? 0 : -1; }

std::string FlagSpeller::spelled(std::string_view text) const {
  std::string result;
  while (true) {
    const size_t open = text.find('`');
    const size_t close = open == text.npos ? open : text.find('`', open + 1);
    if (close == text.npos) return result.append(text);
    const std::string flag = flag_for(text.substr(open + 1, close - open - 1));
    result.append(text.substr(0, flag.empty() ? close : open)).append(flag);
    text.remove_prefix(flag.empty() ? close : close + 1);
  }
}

std::string FlagSpeller::flag_for(std::string_view keyword) const {
  const size_t equals = keyword.find('=');
  const std::string name(keyword.substr(0, equals));
  // The few keywords whose flag has another name.
  std::string flag = name == "ground_truth" ? "--gt"
                     : name == "categories" ? "--category-ids"
                                            : flag_of(name);
  if (!flags_.contains(flag)) return {};
  std::string_view value = equals == keyword.npos ? "True" : keyword.substr(equals + 1);
  if (value == "True") return flag;
  const std::string_view mark = json_ ? "\\\"" : "\"";
  if (value.size() >= 2 * mark.size() && value.starts_with(mark) && value.ends_with(mark))
    value = value.substr(mark.size(), value.size() - 2 * mark.size());
  return flag.append(" ").append(value);
}

}  // namespace boresight::detail
