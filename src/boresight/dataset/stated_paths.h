// Paths that a dataset's own files state. They often held only on the machine that wrote them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace boresight::detail {

using PathTest = std::function<bool(const std::filesystem::path&)>;

/// `stated` from `folder`, with as few of its leading folders dropped as `fits` asks for: by
/// default, that it exists. At least `fewest_parts` stay. Empty if nothing fits.
[[nodiscard]] std::filesystem::path locate_stated(const std::filesystem::path& folder,
                                                  std::string stated, const PathTest& fits = {},
                                                  size_t fewest_parts = 1);

/// The absolute `path`, with its last folder named `from` replaced by `to` if it has one.
[[nodiscard]] std::filesystem::path sibling_tree(const std::filesystem::path& path,
                                                 const std::string& from, const std::string& to);

}  // namespace boresight::detail
