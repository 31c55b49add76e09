// Why a score is what it is: curves, the best threshold, kinds of error and the worst images.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <variant>

#include "boresight/eval/evaluator.h"

namespace boresight {

struct ReportOptions {
  /// The folder of the ground truth's `file_name`s. With it, the page shows the worst images.
  std::filesystem::path images;
  int worst = 12;  ///< How many images to list.
  int threads = 0;
};

/// Parts that a protocol's matches cannot give, such as curves for 3D poses, are left out.
struct Report {
  Scores scores;      ///< Its warnings include the report's.
  std::string json;   ///< The scores' object, with errors, best_f1, confusions and worst_images.
  std::string table;  ///< The chief findings, for a terminal.
  std::string html;   ///< One page that needs no other file and no network.
};

/// Throws as `evaluate` does, and InvalidInput if `options.images` holds none of the images.
[[nodiscard]] Report report(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                            const std::variant<std::filesystem::path, Detections>& results,
                            const Settings& settings = {}, const ReportOptions& options = {});

}  // namespace boresight
