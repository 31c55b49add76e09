// Encoding images, and the parts of decoding that only the library itself needs.
#pragma once

#include <string>

#include "boresight/image/image.h"

namespace boresight::detail {

[[nodiscard]] std::string encode_png(const ImageView& image);

/// `quality` is from 1 to 100.
[[nodiscard]] std::string encode_jpeg(const ImageView& image, int quality = 90);

/// decode_image, into an image whose memory is reused.
void decode_into(std::string_view bytes, std::string_view name, Image& image);

/// Throws InvalidInput, naming the file, if its size is not the one that its annotations give.
void require_annotated_size(const std::filesystem::path& path, ImageSize found,
                            ImageSize annotated);

}  // namespace boresight::detail
