// A YAML document as a small tree.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace boresight::detail {

struct YamlNode {
  enum Kind { kScalar, kSequence, kMapping };
  Kind kind = kScalar;
  size_t line = 0;
  std::string text;
  std::vector<YamlNode> items;  ///< Of a mapping: key, value, key, value.

  /// A mapping's value, or null.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
};

/// The first document. Aliases are not followed, and read as empty text. Throws InvalidInput.
[[nodiscard]] YamlNode read_yaml(const std::filesystem::path& path);
/// Likewise from text. `source` is for errors.
[[nodiscard]] YamlNode parse_yaml(std::string_view text, const std::string& source);

}  // namespace boresight::detail
