#include "boresight/core/error.h"
#include "boresight/image/image.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    (void)boresight::decode_image({reinterpret_cast<const char*>(data), size});
  } catch (const boresight::InvalidInput&) {
    return 0;
  }
  return 0;
}
