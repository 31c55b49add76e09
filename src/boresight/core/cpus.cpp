#include "boresight/core/cpus.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

std::string text_if_readable(const std::filesystem::path& file) {
  try {
    return read_file(file);
  } catch (const FileError&) {
    return "";
  }
}

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. No limit is "max" or -1.
std::optional<size_t> quota_of_group(const std::filesystem::path& group) {
  const std::string text = text_if_readable(group / "cpu.max") +
                           text_if_readable(group / "cpu.cfs_quota_us") + " " +
                           text_if_readable(group / "cpu.cfs_period_us");
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

// 0 is this process.
size_t cpus_of_process([[maybe_unused]] pid_t process) {
  static const size_t quota = cpu_quota("/").value_or(SIZE_MAX);
  size_t count = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(process, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return std::min(count, quota);
}

int64_t count_in_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? 1 : std::max<int64_t>(std::strtoll(value, nullptr, 10), 1);
}

}  // namespace

std::optional<size_t> cpu_quota(const std::filesystem::path& root) {
  std::optional<size_t> least;
  // Each line is "ID:CONTROLLERS:PATH". Version 2 names no controllers.
  for (const std::string& line : split(text_if_readable(root / "proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
    const std::filesystem::path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // A container sees its own group at the mount's top, whatever the path says.
    std::filesystem::path group = line.substr(line.find(':', line.find(':') + 1) + 1);
    for (group = group.relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of_group(mount / group)) {
        least = std::min(*quota, least.value_or(SIZE_MAX));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

size_t usable_cpus() { return cpus_of_process(0); }

size_t own_cpus() {
  const size_t ranks =
      std::min(count_in_environment("LOCAL_WORLD_SIZE"), count_in_environment("WORLD_SIZE"));
  if (ranks == 1) return usable_cpus();
  // The ranks share the launcher's CPUs. One that is bound to a part of them has its share already.
  return std::clamp<size_t>(cpus_of_process(getppid()) / ranks, 1, usable_cpus());
}

size_t runtime_thread_count(int threads) { return std::min(thread_count(threads), usable_cpus()); }

}  // namespace boresight::detail
