#include "boresight/cli/command.h"

#include <algorithm>
#include <charconv>

#include "boresight/core/input_guard.h"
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

std::string Invocation::output(const std::string& name,
                               const std::vector<std::string>& suffixes) const {
  std::string path = text(name);
  require_suffix(path, name, suffixes);
  return path;
}

std::vector<Parameter> with_group(std::vector<Parameter> parameters, const std::string& group,
                                  std::vector<Parameter> more) {
  for (Parameter& parameter : more) {
    parameter.group = group;
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

}  // namespace boresight::detail
