// Why a score is what it is: curves, the best threshold, kinds of error and each mistake.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "boresight/analysis/slices.h"
#include "boresight/eval/evaluator.h"

namespace boresight {

struct ReportOptions {
  /// The folder of the ground truth's `file_name`s. With it, the page shows the mistakes.
  std::filesystem::path images;
  int worst = 12;  ///< How many images to list.
  int threads = 0;
  /// How many mistakes the page holds crops of. Each adds at most 11 kB, with its whole picture.
  int crops = 1000;
  /// Link to the pictures where they lie, so that the page shows every mistake and holds no pixels.
  bool link_images = false;
  /// Where the page will be saved. Links are relative to it, and without it absolute.
  std::filesystem::path page;
  /// A second model's results. The report adds what that model fixed and broke, and the verdict.
  std::optional<std::variant<std::filesystem::path, Detections>> against;
  std::optional<SliceBy> by;
  bool interval = false;       ///< Give each slice its intervals.
  BootstrapOptions bootstrap;  ///< For those and for `against`. Its `missing` is not used.
};

/// Parts that a protocol's matches cannot give, such as curves for 3D poses, are left out.
struct Report {
  Scores scores;      ///< Its warnings include the report's.
  std::string json;   ///< The scores' object, with the members that the manual lists.
  std::string table;  ///< The chief findings, for a terminal.
  std::string html;   ///< One page that needs no other file and no network.
};

/// Throws as `evaluate` does, and InvalidInput if `options.images` holds none of the images.
[[nodiscard]] Report report(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                            const std::variant<std::filesystem::path, Detections>& results,
                            const Settings& settings = {}, const ReportOptions& options = {});

}  // namespace boresight
