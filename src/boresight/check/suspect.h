// A label that is likely wrong or missing.
#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "boresight/core/id.h"
#include "boresight/geometry/box.h"

namespace boresight::detail {

struct Suspect {
  enum Kind : uint8_t { kMissing, kClass, kLocation };
  static constexpr std::array<const char*, 3> kKindNames = {"missing", "class", "location"};

  struct Shape {
    Id category_id;
    std::string category;
    Box box;
  };

  Kind kind = kMissing;
  double score = 0;  ///< From 0 to 1. It ranks suspects of all kinds together.
  Id image_id;
  std::string file_name;
  Shape label;  ///< As the dataset has it. For a missing label, the same as `found`.
  Shape found;  ///< The detection that disagrees.
  double found_score = 0;
  std::optional<uint64_t> annotation_id;
  std::string where;              ///< The label's file, and its line or record.
  std::filesystem::path picture;  ///< Empty if it was not found.

  /// "labelled cat, found dog (0.91)". The names are not escaped.
  [[nodiscard]] std::string finding() const;
};

}  // namespace boresight::detail
