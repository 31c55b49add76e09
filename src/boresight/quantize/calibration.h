// The images to calibrate and search on, and what the network is given for them.
#pragma once

#include "boresight/quantize/agreement.h"

namespace boresight::detail {

struct CalibrationImages {
  std::vector<Image> images;
  size_t withheld = 0;  ///< How many were passed over for being among `held_out`.
};

/// Up to `count` of the images in a folder or in a data.yaml's training split, drawn with a fixed
/// seed. None has the same bytes as a file of `held_out`, whatever its name. Throws InvalidInput if
/// that leaves none.
[[nodiscard]] CalibrationImages choose_calibration_images(
    const std::filesystem::path& folder, size_t count,
    std::span<const std::filesystem::path> held_out);

struct Reference {
  DetectionsByImage detections;
  /// Caught on their way into the network, so they are exactly what inference would give it.
  std::vector<Tensor> batches;
};

[[nodiscard]] Reference run_reference(const std::shared_ptr<Backend>& backend,
                                      std::span<const ImageView> images, const Settings& settings,
                                      int threads);

}  // namespace boresight::detail
