#include "boresight/cli/command.h"

#include <charconv>

#include "boresight/core/text.h"

namespace boresight::detail {

std::vector<std::string> Invocation::all(const std::string& name) const {
  return has(name) ? given.at(name) : std::vector<std::string>();
}

std::string Invocation::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? given.at(name).back() : fallback;
}

double Invocation::number(const std::string& name, double fallback) const {
  return has(name) ? parse_number(text(name), name) : fallback;
}

int64_t Invocation::integer(const std::string& name, int64_t fallback, int64_t low,
                            int64_t high) const {
  if (!has(name)) return fallback;
  const std::string digits = text(name);
  const char* const end = digits.data() + digits.size();
  int64_t value = 0;
  const auto result = std::from_chars(digits.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || value < low || value > high) {
    fail("{} is {}; give a whole number from {} to {}", name, quote(digits), low, high);
  }
  return value;
}

}  // namespace boresight::detail
