#include "boresight/infer/providers.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {

std::string short_provider_name(const std::string& spelled) {
  const std::string name = lower_case(spelled);
  return name.substr(0, name.find("executionprovider"));
}

std::vector<OrtProvider> ort_providers(const std::string& spelled) {
  const size_t colon = spelled.find(':');
  OrtProvider chosen{short_provider_name(spelled.substr(0, colon))};
  OrtProvider cuda{"cuda"};
  if (colon != std::string::npos) {
    for (const std::string& option : split(spelled.substr(colon + 1), ',')) {
      const size_t equals = option.find('=');
      if (equals == std::string::npos || chosen.name == "cpu") {
        fail("the provider is {}; options go as in cuda:device_id=1, and cpu has none",
             quote(spelled));
      }
      chosen.keys.push_back(option.substr(0, equals));
      chosen.values.push_back(option.substr(equals + 1));
      if (chosen.keys.back() == "device_id") cuda = {"cuda", {"device_id"}, {chosen.values.back()}};
    }
  }
  if (chosen.name == "tensorrt") return {chosen, cuda};
  return {chosen};
}

std::string ort_registration_name(const std::string& listed) {
  for (const char* name :
       {"AZURE", "CoreML", "DML", "JS", "OpenVINO", "QNN", "SNPE", "VitisAI", "WEBNN", "XNNPACK"}) {
    if (lower_case(name) == short_provider_name(listed)) return name;
  }
  return listed;
}

std::string provider_for_rank(const std::string& spelled, const std::string& backend,
                              int local_rank) {
  if (backend == "torch") return spelled == "cuda" ? str("cuda:{}", local_rank) : spelled;
  if (backend != "onnxruntime") return spelled;
  const OrtProvider last = ort_providers(spelled).back();
  if (last.name != "cuda" || std::ranges::count(last.keys, "device_id") > 0) return spelled;
  return str("{}{}device_id={}", spelled, spelled.find(':') == spelled.npos ? ':' : ',',
             local_rank);
}

}  // namespace boresight::detail
