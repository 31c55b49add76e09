// Reading a detector's checked settings, and refusing values that are out of range.
#pragma once

#include <array>
#include <cmath>

#include "boresight/core/settings.h"
#include "boresight/core/text.h"

namespace boresight::detail {

inline constexpr int kLongestInputSide = 16384;

struct SettingReader {
  Settings all;

  [[nodiscard]] bool has(const std::string& name) const { return all.contains(name); }
  [[nodiscard]] std::string text(const std::string& name) const {
    return has(name) ? std::get<std::string>(all.at(name).value) : "";
  }
  [[noreturn]] static void refuse(const std::string& name, const std::string& wanted) {
    fail("`{}` must be {}", name, wanted);
  }
  [[nodiscard]] std::vector<double> numbers(const std::string& name, double low, double high,
                                            bool whole = false) const {
    if (!has(name)) return {};
    const auto* one = std::get_if<double>(&all.at(name).value);
    auto list =
        one != nullptr ? std::vector{*one} : std::get<std::vector<double>>(all.at(name).value);
    for (const double value : list) {
      if (value < low || value > high || (whole && value != std::floor(value)))
        refuse(name, str("{}from {} to {}, not {}", whole ? "whole and " : "", low, high, value));
    }
    return list;
  }
  [[nodiscard]] double number(const std::string& name, double low, double high) const {
    return numbers(name, low, high).at(0);
  }
  [[nodiscard]] std::vector<int> integers(const std::string& name, int low, int high) const {
    const std::vector<double> list = numbers(name, low, high, true);
    return {list.begin(), list.end()};
  }
  [[nodiscard]] int integer(const std::string& name, int low, int high, int fallback = 0) const {
    return has(name) ? integers(name, low, high)[0] : fallback;
  }
  /// One value stands for all of them.
  template <size_t kCount>
  [[nodiscard]] std::array<float, kCount> floats(const std::string& name, double low, double high,
                                                 bool whole = false) const {
    const std::vector<double> list = numbers(name, low, high, whole);
    if (list.size() != 1 && list.size() != kCount) refuse(name, str("1 or {} numbers", kCount));
    std::array<float, kCount> values{};
    for (size_t i = 0; i < kCount; ++i) values[i] = static_cast<float>(list[i % list.size()]);
    return values;
  }
};

}  // namespace boresight::detail
