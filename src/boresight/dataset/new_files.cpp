#include "boresight/dataset/new_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {

void NewFiles::add_text(const std::filesystem::path& name, std::string text) {
  entries_.push_back({folder_ / name, std::move(text), {}});
}

void NewFiles::add_picture(const std::filesystem::path& name, const std::filesystem::path& source) {
  entries_.push_back({folder_ / name, {}, canonical(source)});
}

void NewFiles::write(bool copy, size_t threads) const {
  std::set<std::filesystem::path> folders;
  std::error_code error;
  for (const Entry& entry : entries_) {
    if (exists(symlink_status(entry.path, error))) {
      fail("{}: this exists already, and the output would overwrite it; write to another folder",
           printable(entry.path.native()));
    }
    folders.insert(entry.path.parent_path());
  }
  for (const std::filesystem::path& folder : folders) {
    create_directories(folder, error);
    errno = error.value();
    if (error) fail_file(folder, "create");
  }
  std::vector<uint8_t> created(entries_.size());
  try {
    // Not write_file, which waits for the disk after each file.
    parallel_for(entries_.size(), threads, [&](size_t i, size_t) {
      const Entry& entry = entries_[i];
      if (!entry.source.empty() && !copy &&
          symlink(entry.source.c_str(), entry.path.c_str()) == 0) {
        created[i] = 1;
        return;
      }
      File file(entry.path, O_WRONLY | O_CREAT | O_EXCL);
      created[i] = 1;
      file.write(entry.source.empty() ? entry.text : read_file(entry.source));
    });
  } catch (...) {
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (created[i] != 0) unlink(entries_[i].path.c_str());
    }
    throw;
  }
}

}  // namespace boresight::detail
