#include "boresight/formats/text_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Three system calls for a small file. Returns false for any other, or on any failure.
bool read_small_file(int folder, const std::string& name, std::string& buffer, size_t& size) {
  const int file = openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  const ssize_t count = pread(file, buffer.data(), buffer.size(), 0);
  close(file);
  size = count;
  return count >= 0 && size < buffer.size();
}

}  // namespace

Table read_text_files(const std::filesystem::path& folder, const std::vector<std::string>& files,
                      size_t threads, const std::function<void(size_t, TextRows&, Table&)>& read) {
  const size_t block = std::min<size_t>(files.size() / (8 * threads) + 1, 1024);
  std::vector<Table> parts((files.size() + block - 1) / block);
  std::vector<std::vector<std::string>> commented(parts.size());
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
      if (!small || !is_plain_text(text) || !is_ascii(text)) text = decoded = read_text(path);
      TextRows rows(text, path, TextRows::kSpaces);
      read(i, rows, parts[part]);
      if (commented[part].empty()) rows.warn_about_comments(commented[part]);
    }
  });
  Table table{.source = printable(folder.native()), .row_noun = "row"};
  size_t rows = 0;
  for (const Table& part : parts) rows += part.size();
  table.images.reserve(files.size());
  for (Table& part : parts) {
    table.append(part);
    table.arena.absorb(std::move(part.arena));
    table.reserve(rows);
    table.warnings.insert(table.warnings.end(), part.warnings.begin(), part.warnings.end());
    part = {};
  }
  const auto first = std::ranges::find_if(commented, [](const auto& w) { return !w.empty(); });
  if (first != commented.end()) table.warnings.push_back(first->front());
  return table;
}

}  // namespace boresight::detail
