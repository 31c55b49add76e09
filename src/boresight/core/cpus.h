// How many CPUs this process may really use.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace boresight::detail {

/// The tightest quota of this process's control group and those above it, in CPUs, rounded up.
/// `root` stands for "/".
[[nodiscard]] std::optional<size_t> cpu_quota(const std::filesystem::path& root);

/// Those that the affinity mask and a container's quota allow.
[[nodiscard]] size_t usable_cpus();

/// usable_cpus(), or under torchrun this rank's share of the machine's.
[[nodiscard]] size_t own_cpus();

/// thread_count(), but at most usable_cpus(). For a runtime, whose threads spin while they wait for
/// each other: more of them than CPUs is many times slower.
[[nodiscard]] size_t runtime_thread_count(int threads);

}  // namespace boresight::detail
