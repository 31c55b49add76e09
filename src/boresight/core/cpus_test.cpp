#include "boresight/core/cpus.h"

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

std::optional<size_t> quota_given(const std::vector<std::pair<std::string, std::string>>& files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) static_cast<void>(root.write(name, text));
  return cpu_quota(root.path());
}

TEST(Cpus, TheTightestQuotaOfAGroupAndItsParentsCounts) {
  EXPECT_EQ(quota_given({{"proc/self/cgroup", "0::/pods/a:b/c\n"},
                         {"sys/fs/cgroup/pods/a:b/c/cpu.max", "max 100000\n"},
                         {"sys/fs/cgroup/pods/a:b/cpu.max", "250000 100000\n"},
                         {"sys/fs/cgroup/pods/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_given({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n0::/\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(Cpus, ThereMayBeNoQuota) {
  EXPECT_EQ(quota_given({}), std::nullopt);
  EXPECT_EQ(quota_given({{"proc/self/cgroup", "1:cpu:/\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace boresight::detail
