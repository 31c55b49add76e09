// The pairs of runtime and device that we quantize for, and the CPU that we run on.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace boresight::detail {

struct Target {
  std::string backend;
  std::string device;
};

/// Fills in what `asked` leaves empty. `model` is empty for a PyTorch module. Throws InvalidInput,
/// listing the supported pairs, for any other, and for files that do not suit the backend.
[[nodiscard]] Target choose_target(const Target& asked, const std::filesystem::path& model,
                                   const std::filesystem::path& out);

struct Cpu {
  std::string name;
  std::vector<std::string> features;  ///< Those that change int8's speed or its results.
};

/// From the text of /proc/cpuinfo.
[[nodiscard]] Cpu parse_cpu(std::string_view cpuinfo);
[[nodiscard]] Cpu this_cpu();

}  // namespace boresight::detail
