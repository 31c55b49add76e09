#include "boresight/dataset/stated_paths.h"

#include <algorithm>

namespace boresight::detail {

std::filesystem::path locate_stated(const std::filesystem::path& folder, std::string stated,
                                    const PathTest& fits, size_t fewest_parts) {
  std::ranges::replace(stated, '\\', '/');
  stated.erase(stated.find_last_not_of('/') + 1);
  for (size_t start = 0; start < stated.size();) {
    const std::string_view rest = std::string_view(stated).substr(start);
    if (start > 0 && std::ranges::count(rest, '/') + size_t{1} < fewest_parts) break;
    std::error_code unreadable;
    if (std::filesystem::path path = folder / rest; fits ? fits(path) : exists(path, unreadable))
      return path;
    start = stated.find_first_not_of('/', stated.find('/', start));
  }
  return {};
}

std::filesystem::path sibling_tree(const std::filesystem::path& path, const std::string& from,
                                   const std::string& to) {
  std::string text = (absolute(path) / "").lexically_normal();
  const size_t at = text.rfind("/" + from + "/");
  if (at != std::string::npos) text.replace(at + 1, from.size(), to);
  if (text.size() > 1) text.pop_back();
  return text;
}

}  // namespace boresight::detail
