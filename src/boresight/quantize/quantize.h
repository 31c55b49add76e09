// From a float detector to an int8 file: calibrate, search, confirm, write.
#pragma once

#include <functional>
#include <limits>

#include "boresight/core/settings.h"
#include "boresight/infer/decoder.h"
#include "boresight/labels/labels.h"
#include "boresight/quantize/calibration.h"
#include "boresight/quantize/quantizer.h"
#include "boresight/quantize/report.h"

namespace boresight::detail {

struct QuantizeOptions {
  std::filesystem::path model;  ///< Empty for a PyTorch module.
  std::filesystem::path out;
  Target target;                           ///< Empty fields follow from the files.
  Settings detector;                       ///< As for Detector.
  std::shared_ptr<const Decoder> decoder;  ///< Likewise, and optional.

  std::filesystem::path calibrate;  ///< A folder, a video, or a data.yaml for its training split.
  NextImage calibration_stream;     ///< If given, it takes the place of `calibrate`.
  int64_t calibration_images = 50;
  /// As for predict(). They confirm the search's candidates and play no part in finding them.
  std::filesystem::path images;
  std::filesystem::path ground_truth;
  std::vector<Category> categories;  ///< As for predict().
  double max_drop = 0.01;            ///< Of the headline metric.

  bool allow_slower = false;  ///< Timings then have no say in the recipe.
  double time_limit = std::numeric_limits<double>::infinity();  ///< Seconds, for the whole run.
  int threads = 0;
  std::function<void(const std::string& step)> progress;
  Settings scoring;  ///< As for predict().
};

/// Called once the options have been checked.
using MakeQuantizer = std::function<std::unique_ptr<Quantizer>(const Target&)>;

/// Writes `options.out`, whole, if and only if the report says that it passed.
[[nodiscard]] QuantizeReport quantize(const MakeQuantizer& make_quantizer,
                                      const QuantizeOptions& options);

}  // namespace boresight::detail
