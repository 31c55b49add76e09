// Declaring and reading settings. One declaration yields the flag, the keyword and the checks.
#pragma once

#include <span>

#include "boresight/core/bytes.h"
#include "boresight/core/settings.h"

namespace boresight::detail {

struct SettingSpec {
  /// A path is text that only the readers see: saved state leaves it out.
  enum Kind { kFlag, kNumber, kText, kPath, kNumbers, kIds, kRanges };

  std::string name;  ///< "max_dets", which is also the flag --max-dets.
  Kind kind;
  std::string help;
  std::vector<std::string> choices;  ///< For text. The first is the default.
};

/// "--max-dets" for "max_dets".
[[nodiscard]] std::string flag_of(std::string name);

/// `given`, each value converted to its declared kind, without those that equal their default.
/// Throws InvalidInput for an undeclared name or an unfit value.
[[nodiscard]] Settings check_settings(const Settings& given, std::span<const SettingSpec> specs,
                                      const std::string& protocol);

/// From checked settings. T is the declared kind's type.
template <typename T>
[[nodiscard]] T setting(const Settings& settings, const std::string& name, const T& fallback = {}) {
  const auto found = settings.find(name);
  return found == settings.end() ? fallback : std::get<T>(found->second.value);
}

void write_settings(ByteWriter& out, const Settings& settings);
[[nodiscard]] Settings read_settings(ByteReader& in);

}  // namespace boresight::detail
