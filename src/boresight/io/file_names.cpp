#include "boresight/io/file_names.h"

#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// std::filesystem takes longer to list a hundred thousand files than we take to score them.
void collect_files(const std::filesystem::path& root, const std::string& prefix,
                   std::string_view suffix, int depth, std::vector<std::pair<dev_t, ino_t>> above,
                   std::vector<std::string>& files) {
  const std::filesystem::path folder = prefix.empty() ? root : root / prefix;
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(folder.c_str()));
  if (!listing) fail_file(folder, "open as a folder");
  check_interrupt();
  struct stat status{};
  if (fstat(dirfd(listing.get()), &status) != 0) fail_file(folder, "list");
  // A link may lead back up.
  if (std::ranges::count(above, std::pair(status.st_dev, status.st_ino)) > 0) return;
  above.emplace_back(status.st_dev, status.st_ino);
  for (errno = 0; const dirent* entry = readdir(listing.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name.starts_with('.') || name == "__MACOSX") continue;
    std::error_code ignored;
    if (entry->d_type != DT_DIR && has_suffix(without_gzip(name), suffix) &&
        (entry->d_type == DT_REG || !is_directory(folder / name, ignored))) {
      files.emplace_back(prefix).append(name);
    } else if (depth > 0 && entry->d_type != DT_REG && is_directory(folder / name, ignored)) {
      collect_files(root, prefix + entry->d_name + '/', suffix, depth - 1, above, files);
    }
  }
  if (errno != 0) fail_file(folder, "list");
}

}  // namespace

std::vector<std::string> list_files(const std::filesystem::path& folder, std::string_view suffix,
                                    int depth) {
  std::vector<std::string> files;
  collect_files(folder, "", suffix, depth, {}, files);
  std::sort(files.begin(), files.end());
  return files;
}

bool has_suffix(std::string_view name, std::string_view suffix) {
  return name.size() > suffix.size() &&
         strncasecmp(name.data() + name.size() - suffix.size(), suffix.data(), suffix.size()) == 0;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string_view without_gzip(std::string_view path) {
  return path.substr(0, path.size() - (has_suffix(path, ".gz") ? 3 : 0));
}

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(std::filesystem::path(without_gzip(path.native())).extension());
}

std::string_view stem_of(std::string_view path) {
  path = without_gzip(path);
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return path.substr(0, path.rfind('.'));
}

}  // namespace boresight::detail
