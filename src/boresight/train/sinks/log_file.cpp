#include "boresight/train/sinks/log_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "boresight/core/error.h"
#include "boresight/core/text.h"

namespace boresight::detail {

void LogFile::open() {
  if (file_) return;
  std::filesystem::create_directories(path_.parent_path());
  auto file = std::make_unique<File>(path_, O_RDWR | O_CREAT | O_APPEND);
  const uint64_t kept = rewind_(*file);
  if (kept < file->size() && ftruncate(file->descriptor(), static_cast<off_t>(kept)) != 0) {
    fail_file(path_, "cut back");
  }
  size_ = kept;
  file_ = std::move(file);
}

void LogFile::append(std::string_view records) {
  open();
  try {
    file_->write(records);
  } catch (const FileError&) {
    // If this fails too, nothing better can be done, and the first error says why.
    [[maybe_unused]] const int status = ftruncate(file_->descriptor(), static_cast<off_t>(size_));
    throw;
  }
  size_ += records.size();
}

}  // namespace boresight::detail
