// Where class names come from: a data.yaml, Darknet's .data file, a file of names, or a list.
#pragma once

#include <filesystem>

#include "boresight/formats/yolo.h"
#include "boresight/io/yaml.h"

namespace boresight::detail {

[[nodiscard]] bool is_yaml(const std::filesystem::path& path);
/// A data.yaml or a .data file, by its extension.
[[nodiscard]] bool is_description(const std::filesystem::path& path);
/// A .names or .labels file; or classes.txt, names.txt or labels.txt, unless it holds labels.
[[nodiscard]] bool is_names_file(const std::filesystem::path& path);

/// A data.yaml; or a .data file's lines of `key = value`, as the same kind of mapping.
[[nodiscard]] YamlNode read_description(const std::filesystem::path& path);

/// The files in `folder` itself that describe a dataset or name its classes, the best first.
[[nodiscard]] std::vector<std::filesystem::path> descriptions_in(
    const std::filesystem::path& folder);

/// From the setting `names`: a description, a file with a name on each line, or "cat,dog".
[[nodiscard]] YoloClasses read_class_names(const std::string& names);

/// From such a file in `folder` or up to two folders above it. Empty if there is none.
[[nodiscard]] YoloClasses find_class_names(const std::filesystem::path& folder);

/// The file that find_class_names reads, or an empty path.
[[nodiscard]] std::filesystem::path nearest_description(const std::filesystem::path& folder);

}  // namespace boresight::detail
