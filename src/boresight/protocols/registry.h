// The known protocols. Each file benchmarks/NAME.cpp defines
// `void add_NAME_protocols(std::vector<ProtocolSpec>&)`, and nothing else needs to know of it.
#pragma once

#include <functional>

#include "boresight/core/setting_spec.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

struct ProtocolSpec {
  std::string name;
  /// Its own. The registry adds those that every protocol takes.
  std::vector<SettingSpec> settings;
  /// From checked settings. It must not open files: saved state is summarized without them.
  std::function<std::unique_ptr<Protocol>(const Settings&)> make;
  /// Optional: whether ground truth at this path can only be meant for this protocol.
  std::function<bool(const std::filesystem::path&)> recognises;
};

inline constexpr const char* kDefaultProtocol = "coco";

[[nodiscard]] const std::vector<ProtocolSpec>& all_protocols();

/// The one that `settings` names; else the one that recognises `truth`; else the default.
/// Throws InvalidInput, listing the names, for an unknown one.
[[nodiscard]] const ProtocolSpec& choose_protocol(const Settings& settings,
                                                  const std::filesystem::path& truth = {});

}  // namespace boresight::detail
