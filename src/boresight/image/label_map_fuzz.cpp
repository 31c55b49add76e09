#include <libdeflate.h>

#include "boresight/core/error.h"
#include "boresight/image/label_files.h"

namespace {

// Mutations would otherwise never get past the checksums of a PNG's chunks.
void mend_checksums(std::string& png) {
  for (size_t at = 8; at + 12 <= png.size();) {
    size_t size = 0;
    for (size_t i = 0; i < 4; ++i) size = size << 8 | static_cast<uint8_t>(png[at + i]);
    if (at + size + 12 > png.size()) return;
    const uint32_t sum = libdeflate_crc32(0, &png[at + 4], size + 4);
    for (size_t i = 0; i < 4; ++i) png[at + 8 + size + i] = static_cast<char>(sum >> (24 - 8 * i));
    at += size + 12;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace boresight::detail;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  size_t used = 0;
  const ByteStream stream = [&](std::span<char> out) {
    const size_t copied = bytes.copy(out.data(), out.size(), used);
    used += copied;
    return copied;
  };
  try {
    if (bytes.starts_with("\x89PNG")) {
      mend_checksums(bytes);
      (void)decode_label_png(bytes, "map", size % 2 == 0 ? PngLabels::kIndex : PngLabels::kColour);
    } else {
      (void)transposed(decode_label_volume(stream, "volume"));
    }
  } catch (const boresight::InvalidInput&) {
    return 0;
  }
  return 0;
}
