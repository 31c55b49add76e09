// MATLAB's version 5 files (those of `save -v6` and `-v7`): numbers, texts, cells and structs.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace boresight::detail {

/// Elements are in column-major order. Arrays of other classes, such as sparse ones, stay empty.
struct MatArray {
  size_t rows = 0;
  size_t columns = 0;  ///< Of each page, if there are more than two dimensions.
  std::vector<double> numbers;
  std::string text;                 ///< UTF-8.
  std::vector<MatArray> items;      ///< Cells; or for each element of a struct, each of its fields.
  std::vector<std::string> fields;  ///< Of a struct.

  [[nodiscard]] size_t records() const { return fields.empty() ? 0 : items.size() / fields.size(); }
  /// A field of one of a struct's records. An empty array if there is no such field.
  [[nodiscard]] const MatArray& field(size_t record, std::string_view name) const;
};

/// The `wanted` variables, in that order. Throws InvalidInput, naming `name`, if the bytes are
/// damaged or one of them is absent.
[[nodiscard]] std::vector<MatArray> parse_mat(std::string_view bytes, const std::string& name,
                                              const std::vector<std::string>& wanted);
[[nodiscard]] std::vector<MatArray> read_mat(const std::filesystem::path& path,
                                             const std::vector<std::string>& wanted);

}  // namespace boresight::detail
