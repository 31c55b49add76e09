// What to score, and how. docs/scoring.md lists the names.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "boresight/core/id.h"

namespace boresight {

/// Both ends are included.
struct AreaRange {
  std::string name;
  double low = 0;
  double high = 0;

  bool operator==(const AreaRange&) const = default;
};

/// A flag, a number, a text or a list. Any of them may be spelled as on the command line: "1,10".
struct Setting {
  Setting(bool flag) : value(flag) {}
  Setting(double number) : value(number) {}
  Setting(int number) : value(static_cast<double>(number)) {}
  Setting(const char* text) : value(std::string(text)) {}
  Setting(std::string text) : value(std::move(text)) {}
  Setting(std::initializer_list<double> numbers) : value(std::vector(numbers)) {}
  Setting(std::vector<double> numbers) : value(std::move(numbers)) {}
  Setting(std::vector<Id> ids) : value(std::move(ids)) {}
  Setting(std::vector<AreaRange> ranges) : value(std::move(ranges)) {}

  bool operator==(const Setting&) const = default;

  std::variant<bool, double, std::string, std::vector<double>, std::vector<Id>,
               std::vector<AreaRange>>
      value;
};

/// For example {{"iou_type", "segm"}, {"max_dets", {1, 10, 300}}}. Each protocol declares the names
/// that it takes, and refuses the others.
using Settings = std::map<std::string, Setting>;

}  // namespace boresight
