// The part of predict() that needs an Evaluator: reading the ground truth as its benchmark does,
// and scoring.
#pragma once

#include <memory>

#include "boresight/core/scores.h"
#include "boresight/core/settings.h"
#include "boresight/labels/table.h"

namespace boresight {

class Evaluator;

namespace detail {

class ScoringStep {
 public:
  /// `images` may be empty. It gives the sizes for YOLO labels whose own pictures are not found.
  /// Unless the settings have an iou_type, the model's own `shape` is scored where it can be.
  ScoringStep(const std::filesystem::path& ground_truth, const std::filesystem::path& images,
              Settings settings, int threads, const std::string& shape);

  [[nodiscard]] const Table& truth() const;
  /// The numbers, in truth(), of the images to score, in order of id.
  [[nodiscard]] std::span<const uint32_t> images() const;
  /// `found` must list each of those.
  [[nodiscard]] Scores score(const Detections& found);

 private:
  void open(const std::filesystem::path& ground_truth, const std::filesystem::path& images,
            Settings settings, int threads);

  std::shared_ptr<Evaluator> evaluator_;
  std::string note_;
};

}  // namespace detail
}  // namespace boresight
