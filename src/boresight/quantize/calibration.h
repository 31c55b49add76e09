// The images to calibrate and search on.
#pragma once

#include <functional>
#include <optional>

#include "boresight/infer/backend.h"
#include "boresight/infer/config.h"

namespace boresight::detail {

struct CalibrationImages {
  std::vector<Image> images;
  size_t withheld = 0;  ///< How many were passed over for being among `held_out`.
  std::vector<std::string> notes;
};

/// Up to `count` of the images in a folder or in a data.yaml's training split, drawn with a fixed
/// seed, or of a video's frames, evenly spaced. No file has the same bytes as one of `held_out`,
/// whatever its name. Throws InvalidInput if that leaves none.
[[nodiscard]] CalibrationImages choose_calibration_images(
    const std::filesystem::path& source, size_t count,
    std::span<const std::filesystem::path> held_out);

/// The next image of a caller's batches, or nothing after the last. It is either uint8 RGB,
/// [height, width, 3], or float32 as the network takes it, [3, height, width].
using NextImage = std::function<std::optional<Tensor>()>;

/// The first `count`. Floats are turned back into pixels, so that they pass through the detector as
/// any image does. Throws InvalidInput for floats that `input` could not have made.
[[nodiscard]] CalibrationImages take_calibration_images(const NextImage& next, size_t count,
                                                        const InputConfig& input);

}  // namespace boresight::detail
