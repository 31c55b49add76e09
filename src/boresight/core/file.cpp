#include "boresight/core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/pending_file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Repeats a system call that a signal cut short, unless the signal is an interrupt.
auto system_call(const std::filesystem::path& path, std::string_view action, auto call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) fail_file(path, action);
    check_interrupt(true);
  }
}

struct stat status_of(const std::filesystem::path& path, int descriptor) {
  struct stat status{};
  system_call(path, "inspect", [&] { return fstat(descriptor, &status); });
  return status;
}

}  // namespace

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(system_call(path_, "open", [&] {
        return open(path_.c_str(), flags | O_CLOEXEC, 0666);
      })) {}

File::~File() { close(descriptor_); }

bool File::is_regular() const { return S_ISREG(status_of(path_, descriptor_).st_mode); }

uint64_t File::size() const { return status_of(path_, descriptor_).st_size; }

void File::read_at(uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const size_t count = system_call(path_, "read", [&] {
      return pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    });
    if (count == 0) {
      throw FileError(str("{}: the file ends early, at byte {}; is it still being written?",
                          printable(path_.native()), offset),
                      EIO);
    }
    offset += count;
    out = out.subspan(count);
  }
}

std::string File::read_rest() {
  std::string bytes(is_regular() ? size() + 1 : 4096, '\0');
  for (size_t filled = 0;;) {
    if (filled == bytes.size()) bytes.resize(2 * filled);
    const size_t count = system_call(
        path_, "read", [&] { return read(descriptor_, &bytes[filled], bytes.size() - filled); });
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
    filled += count;
    check_interrupt();
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(system_call(
        path_, "write", [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::sync() {
  // Some network and container file systems cannot sync, and say so with EINVAL.
  system_call(path_, "write", [&] { return fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
}

std::string read_file(const std::filesystem::path& path) {
  return File(path, O_RDONLY).read_rest();
}

PendingFile::PendingFile(const std::filesystem::path& path) : temporary_(path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    file_.emplace(path, O_WRONLY);
    return;
  }
  target_ = fs::weakly_canonical(fs::absolute(path), error);  // A link stays a link.
  if (!error) fs::create_directories(target_.parent_path(), error);
  if (error) {
    errno = error.value();
    fail_file(path, "create");
  }
  static std::atomic<unsigned> serial;
  temporary_ = str("{}.{}-{}.tmp", target_.native(), getpid(), serial++);
  file_.emplace(temporary_, O_WRONLY | O_CREAT | O_TRUNC);
}

PendingFile::~PendingFile() {
  if (!target_.empty()) unlink(temporary_.c_str());
}

void PendingFile::commit() {
  if (target_.empty()) return;
  file_->sync();
  system_call(target_, "replace", [&] { return rename(temporary_.c_str(), target_.c_str()); });
  sync_folder(std::exchange(target_, {}).parent_path());
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PendingFile file(path);
  file.write(bytes);
  file.commit();
}

void require_creatable(const std::filesystem::path& path, bool folder) {
  namespace fs = std::filesystem;
  const auto require = [&](const fs::path& place) {
    if (access(place.c_str(), W_OK) != 0) fail_file(path, "create");
  };
  std::error_code error;
  if (!folder && fs::exists(path, error)) {
    require(path);
    // write_file puts the new file beside the old one first.
    if (fs::is_regular_file(path, error)) require(fs::canonical(path, error).parent_path());
    return;
  }
  fs::path existing = fs::absolute(path);
  while (!fs::exists(existing, error) && existing.has_relative_path())
    existing = existing.parent_path();
  require(existing / ".");
}

void sync_folder(const std::filesystem::path& folder) {
  File(folder, O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace boresight::detail
