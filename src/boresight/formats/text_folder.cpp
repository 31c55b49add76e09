#include "boresight/formats/text_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>

#include "boresight/core/interrupt.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/input.h"

namespace boresight::detail {
namespace {

bool has_suffix(std::string_view name, std::string_view suffix) {
  return name.size() > suffix.size() &&
         strncasecmp(name.data() + name.size() - suffix.size(), suffix.data(), suffix.size()) == 0;
}

// std::filesystem takes longer to list a hundred thousand files than we take to score them.
void collect_files(const std::filesystem::path& root, const std::string& prefix,
                   std::string_view suffix, int depth, std::vector<std::string>& files) {
  const std::filesystem::path folder = prefix.empty() ? root : root / prefix;
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(folder.c_str()));
  if (!listing) fail_file(folder, "open as a folder");
  check_interrupt();
  for (errno = 0; const dirent* entry = readdir(listing.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name.starts_with('.') || name == "__MACOSX") continue;
    std::error_code ignored;
    if (entry->d_type != DT_DIR && has_suffix(without_gzip(name), suffix) &&
        (entry->d_type == DT_REG || !is_directory(folder / name, ignored))) {
      files.emplace_back(prefix).append(name);
    } else if (depth > 0 && entry->d_type != DT_REG && is_directory(folder / name, ignored)) {
      collect_files(root, prefix + entry->d_name + '/', suffix, depth - 1, files);
    }
  }
  if (errno != 0) fail_file(folder, "list");
}

// Three system calls for a small file. Returns false for any other, or on any failure.
bool read_small_file(int folder, const std::string& name, std::string& buffer, size_t& size) {
  const int file = openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  const ssize_t count = pread(file, buffer.data(), buffer.size(), 0);
  close(file);
  size = count;
  return count >= 0 && size < buffer.size();
}

bool starts_as_ascii(std::string_view text) {
  const std::string_view head = text.substr(0, 4);
  return std::all_of(head.begin(), head.end(),
                     [](uint8_t c) { return c == '\n' || (c >= ' ' && c < 0x80); });
}

}  // namespace

std::vector<std::string> list_files(const std::filesystem::path& folder, std::string_view suffix,
                                    int depth) {
  std::vector<std::string> files;
  collect_files(folder, "", suffix, depth, files);
  std::sort(files.begin(), files.end());
  return files;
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

Table read_text_files(const std::filesystem::path& folder, const std::vector<std::string>& files,
                      size_t threads, const std::function<void(size_t, TextRows&, Table&)>& read) {
  const size_t block = std::min<size_t>(files.size() / (8 * threads) + 1, 1024);
  std::vector<Table> parts((files.size() + block - 1) / block);
  const std::string prefix = (folder / "").native();
  parallel_for(parts.size(), threads, [&](size_t part, size_t) {
    const File opened(folder, O_RDONLY | O_DIRECTORY);
    std::string buffer(size_t{128} << 10, '\0');
    std::string path;
    std::string decoded;
    for (size_t i = part * block; i < std::min(files.size(), (part + 1) * block); ++i) {
      path.assign(prefix).append(files[i]);
      size_t size = 0;
      const bool small = read_small_file(opened.descriptor(), files[i], buffer, size);
      std::string_view text(buffer.data(), small ? size : 0);
      if (!small || !starts_as_ascii(text)) text = decoded = read_text(path);
      TextRows rows(text, path, TextRows::kSpaces);
      read(i, rows, parts[part]);
    }
  });
  Table table{.source = printable(folder.native()), .row_noun = "row"};
  size_t rows = 0;
  for (const Table& part : parts) rows += part.size();
  table.images.reserve(files.size());
  for (Table& part : parts) {
    table.append(part);
    table.reserve(rows);
    table.warnings.insert(table.warnings.end(), part.warnings.begin(), part.warnings.end());
    part = {};
  }
  return table;
}

}  // namespace boresight::detail
