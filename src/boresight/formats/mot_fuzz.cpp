// MOTChallenge's rows, on either side, and seqinfo.ini.
#include "boresight/core/error.h"
#include "boresight/formats/mot.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace boresight::detail;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto attempt = [](const auto& parse) {
    try {
      (void)parse();
    } catch (const boresight::InvalidInput&) {
      return;
    }
  };
  attempt([&] { return parse_mot_sequence(text, "fuzz"); });
  attempt([&] { return parse_mot_rows(text, "fuzz", {"a", 50}, Side::kTruth, true); });
  attempt([&] { return parse_mot_rows(text, "fuzz", {"a"}, Side::kDetections, true); });
  return 0;
}
