// The pictures behind the page's rows: embedded within a budget of bytes, or linked.
#pragma once

#include "boresight/analysis/page_rows.h"
#include "boresight/image/embed.h"

namespace boresight::detail {

struct PagePicture {
  ImageSize size;  ///< Empty if the image cannot be drawn.
  std::string link;
  std::string jpeg;  ///< The whole picture, reduced. A label map may have neither this nor a link.
  std::string maps;  ///< As in MapDrawing.
};

struct PageCrop {
  uint32_t row;
  Crop crop;
  bool is_sharper = false;  ///< Than the same part of the reduced picture.
};

struct PagePictures {
  std::vector<PagePicture> of_images;
  std::vector<PageCrop> crops;  ///< The most wanted first.
};

/// Adds a warning about the images that cannot be shown, and throws InvalidInput if
/// `options.images` holds none of them. `slice_of` is as for pick_rows.
[[nodiscard]] PagePictures pictures_for(const PageRows& page, std::span<const uint32_t> slice_of,
                                        const ReportOptions& options,
                                        std::vector<std::string>& warnings);

/// A row's box in a picture's pixels, with no negative side.
[[nodiscard]] Box box_in_picture(const PageRows& page, uint32_t row, ImageSize size);

}  // namespace boresight::detail
