#include "boresight/checkpoint/safetensors.h"
#include "boresight/core/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const std::string_view file(reinterpret_cast<const char*>(data), size);
    for (const auto& tensor : boresight::detail::parse_safetensors(file, "input")) {
      static_cast<void>(boresight::detail::finiteness(tensor));
    }
  } catch (const boresight::InvalidInput&) {
    return 0;
  }
  return 0;
}
