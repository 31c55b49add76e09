// A model's scores as chances of being right, so that one rule can judge any model's detections.
#pragma once

#include <span>
#include <vector>

#include "boresight/analysis/diagnosis.h"

namespace boresight::detail {

/// The share of hits among detections of about a score, by isotonic regression. It rises with the
/// score, and where there are few hits to go by it stays near the score itself.
class HitRate {
 public:
  explicit HitRate(std::span<const DiagnosedImage> images);

  /// Above 0 and below 1.
  [[nodiscard]] double operator()(double score) const;

 private:
  struct Block {
    double scores;  // Their sum.
    double hits;
    double count;
  };
  /// The score itself, or if scores are no probabilities, its place between the lowest and highest.
  [[nodiscard]] double as_fraction(double score) const;

  std::vector<Block> blocks_;  // By rising score and rising share of hits.
  double low_ = 0;
  double high_ = 1;
  double trust_ = 0;
};

}  // namespace boresight::detail
