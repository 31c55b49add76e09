#include "boresight/protocols/registry.h"

#include "boresight/core/text.h"

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) void add_##name##_protocols(std::vector<ProtocolSpec>& specs);
#include "benchmarks.inc"
#undef BORESIGHT_ENTRY

namespace {

std::vector<SettingSpec> common_settings() {
  return {
      {"protocol", SettingSpec::kText,
       "The benchmark whose rules apply (default: guessed, else coco)"},
      {"image_ids", SettingSpec::kIds, "Score only these images"},
      {"category_ids", SettingSpec::kIds, "Score only these categories"},
      {"result_classes",
       SettingSpec::kText,
       "What the results' categories are: ids, indices from 0 or from 1 into the sorted ids, or "
       "names (default: indices in YOLO files, else ids)",
       {"auto", "id", "index", "index1", "name"}},
      {"result_boxes",
       SettingSpec::kText,
       "What the four numbers in a result's bbox really are",
       {"xywh", "xyxy", "cxcywh"}},
      {"normalised", SettingSpec::kFlag, "The results' boxes are fractions of the image's size"},
  };
}

}  // namespace

const std::vector<ProtocolSpec>& all_protocols() {
  static const std::vector<ProtocolSpec> known = [] {
    std::vector<ProtocolSpec> specs;
#define BORESIGHT_ENTRY(name) add_##name##_protocols(specs);
#include "benchmarks.inc"
#undef BORESIGHT_ENTRY
    const std::vector<SettingSpec> common = common_settings();
    for (ProtocolSpec& spec : specs)
      spec.settings.insert(spec.settings.begin(), common.begin(), common.end());
    return specs;
  }();
  return known;
}

const ProtocolSpec& choose_protocol(const Settings& settings, const std::filesystem::path& truth) {
  std::string name = kDefaultProtocol;
  if (const auto named = settings.find("protocol"); named != settings.end()) {
    name = setting<std::string>(check_settings({*named}, common_settings(), name), "protocol");
  } else if (!truth.empty()) {
    for (const ProtocolSpec& spec : all_protocols()) {
      if (spec.recognises && spec.recognises(truth)) return spec;
    }
  }
  std::vector<std::string> names;
  for (const ProtocolSpec& spec : all_protocols()) {
    if (spec.name == name) return spec;
    names.push_back(spec.name);
  }
  fail("there is no protocol {}; choose from {}", quote(name), joined(names));
}

}  // namespace boresight::detail
