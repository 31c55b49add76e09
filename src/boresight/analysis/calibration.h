// Whether scores are probabilities: of the detections that score 0.8, 80% should be hits.
#pragma once

#include <cstdint>
#include <vector>

namespace boresight {

inline constexpr int kCalibrationBins = 10;

/// A reliability diagram, and the detection calibration error (D-ECE) of Küppers et al. (2020) over
/// the score alone. All classes are pooled, and ignored detections take no part.
struct Calibration {
  /// The scores from `low` to below `high`. The last bin also holds 1.
  struct Bin {
    double low = 0;
    double high = 0;
    uint64_t detections = 0;
    double mean_score = 0;  ///< NaN without detections,
    double precision = 0;   ///< and so is this.
  };

  std::vector<Bin> bins;
  double error = 0;  ///< The mean over detections of their bin's |precision - mean_score|.
};

}  // namespace boresight
