// WebP, through libwebp.
#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>
#include <new>

#include "boresight/core/text.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

void require_webp(VP8StatusCode status, std::string_view name) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  fail_decoding(name, status == VP8_STATUS_NOT_ENOUGH_DATA ? "the file is truncated"
                                                           : "its WebP data is damaged");
}

// The EXIF chunk follows the pixels, so only a file that announces one must be there whole.
int webp_orientation(std::string_view bytes, std::string_view name) {
  if (bytes.size() <= 20 || bytes[15] != 'X' || (bytes[20] & EXIF_FLAG) == 0) return 1;
  const WebPData data = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data),
                                                                        WebPDemuxDelete);
  if (!chunks) fail_decoding(name, "the file is truncated or damaged");
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return 1;
  std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  return exif_orientation(exif);
}

}  // namespace

ImageHeader decode_webp(std::string_view bytes, std::string_view name, Image* image) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) fail_decoding(name, "libwebp is of another version");
  require_webp(WebPGetFeatures(data, bytes.size(), &config.input), name);
  const ImageHeader header = {{config.input.width, config.input.height},
                              webp_orientation(bytes, name)};
  if (image == nullptr) return header;

  if (config.input.has_animation != 0)
    fail("{}: this WebP file is an animation. Save its frames as pictures.", printable(name));
  prepare_image(*image, header.size, bytes.size() + kAllowanceForBlankImages, name);
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {image->pixels.data(), static_cast<int>(image->stride()),
                          image->pixels.size()};
  require_webp(WebPDecode(data, bytes.size(), &config), name);
  return header;
}

}  // namespace boresight::detail
