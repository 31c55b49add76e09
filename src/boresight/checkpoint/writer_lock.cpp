#include "boresight/checkpoint/writer_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "boresight/checkpoint/manifest.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// The lock belongs to the open file, which a fork shares. So a child closes its copies at once.
struct OpenLocks {
  std::mutex mutex;
  std::set<int*> descriptors;
};
OpenLocks* const open_locks = new OpenLocks;  // Never destroyed: a store may be a static too.
[[maybe_unused]] const int kLockForkHandler =
    pthread_atfork([] { open_locks->mutex.lock(); }, [] { open_locks->mutex.unlock(); },
                   [] {
                     for (int* one : open_locks->descriptors) close(std::exchange(*one, -1));
                     open_locks->mutex.unlock();
                   });

}  // namespace

WriterLock::WriterLock(const std::filesystem::path& folder) : file_(folder / kStoreLockFile) {
  acquire();
}

WriterLock::~WriterLock() { release(); }

void WriterLock::acquire() {
  {
    const std::scoped_lock guard(open_locks->mutex);
    descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail_file(file_, "open");
    open_locks->descriptors.insert(&descriptor_);
  }
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(descriptor_, F_OFD_SETLK, &lock) == 0) return;
  const int code = errno;
  const std::string folder = printable(file_.parent_path().native());
  if (code != EAGAIN && code != EACCES) {
    problem_ =
        str("{}: this file system cannot lock files ({}), so a second run in this folder "
            "would not be noticed",
            folder, std::generic_category().message(code));
    return;
  }
  release();
  throw Error(str(
      "{}: another process is writing here, or a Run or CheckpointStore of this one is still open. "
      "Give each run a folder of its own; the ranks of one run need a communicator.",
      folder));
}

void WriterLock::release() {
  const std::scoped_lock guard(open_locks->mutex);
  open_locks->descriptors.erase(&descriptor_);
  if (descriptor_ < 0) return;
  // Closing is not enough while a child that has just been forked still shares the file.
  struct flock lock{.l_type = F_UNLCK, .l_whence = SEEK_SET};
  fcntl(descriptor_, F_OFD_SETLK, &lock);
  close(std::exchange(descriptor_, -1));
}

void WriterLock::confirm() {
  struct stat held{};
  struct stat named{};
  if (fstat(descriptor_, &held) == 0 && stat(file_.c_str(), &named) == 0 &&
      held.st_ino == named.st_ino) {
    return;
  }
  release();
  acquire();
}

bool WriterLock::is_held(const std::filesystem::path& folder) {
  try {
    const File file(folder / kStoreLockFile, O_RDONLY);
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace boresight::detail
