// The .mat reader, and the tubes that are read from what it returns.
#include "boresight/core/error.h"
#include "boresight/formats/tube_files.h"
#include "boresight/io/mat.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace boresight::detail;
  try {
    const auto variables =
        parse_mat({reinterpret_cast<const char*>(data), size}, "fuzz", {"annot"});
    (void)tubes_from_mat(variables[0], "fuzz", {});
  } catch (const boresight::InvalidInput&) {
    return 0;
  }
  return 0;
}
