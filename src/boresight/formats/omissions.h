// Counts what a reader or a writer had to leave out or change, to tell of each kind once.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "boresight/core/text.h"

namespace boresight::detail {

class Omissions {
 public:
  /// `kind` reads as "Crowds left out, since YOLO has none". `where()` names the record, and is
  /// called only for the first of a kind.
  void add(std::string_view kind, const auto& where) {
    const auto known = std::ranges::find(kinds_, kind, &Kind::text);
    if (known != kinds_.end()) {
      ++known->count;
    } else {
      kinds_.push_back({std::string(kind), where(), 1});
    }
  }

  /// Appends a message for each kind.
  void tell(std::vector<std::string>& messages) const {
    for (const Kind& kind : kinds_)
      messages.push_back(str("{}: {}. The first is {}.", kind.text, kind.count, kind.first));
  }

 private:
  struct Kind {
    std::string text;
    std::string first;
    size_t count;
  };
  std::vector<Kind> kinds_;
};

}  // namespace boresight::detail
