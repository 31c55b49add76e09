// The lock that gives a folder of checkpoints one writer.
#pragma once

#include <filesystem>
#include <string>

namespace boresight::detail {

/// It excludes other holders in this process too, and survives whatever else the process does with
/// the lock's file. A forked child does not hold it, so workers that outlive a killed trainer do
/// not block its resume.
class WriterLock {
 public:
  /// Throws Error if `folder` has a writer already.
  explicit WriterLock(const std::filesystem::path& folder);
  ~WriterLock();
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;

  /// Locks again if the file has been deleted. Throws Error if another writer got there first.
  void confirm();

  /// A warning if the file system has no locks, or else empty.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  [[nodiscard]] static bool is_held(const std::filesystem::path& folder);

 private:
  void acquire();
  void release();

  std::filesystem::path file_;
  int descriptor_ = -1;
  std::string problem_;
};

}  // namespace boresight::detail
