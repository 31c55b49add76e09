// Drawing images, or whole videos, with replacement, and scoring what was drawn.
#pragma once

#include "boresight/analysis/compare.h"
#include "boresight/analysis/matched.h"
#include "boresight/analysis/reweighter.h"

namespace boresight::detail {

/// A copy of an evaluator's matches, which its owner may go on adding to or reset.
class Sample {
 public:
  Sample(const Evaluator& evaluator, Missing missing);
  /// Those of its images that are among `images`, which are in order of id.
  Sample(const Sample& whole, std::span<const Id> images);

  [[nodiscard]] const StateHeader& header() const { return *header_; }
  [[nodiscard]] const Scores& scores() const { return scores_; }
  [[nodiscard]] const Matched& matched() const { return *matched_; }
  [[nodiscard]] const Recipe& recipe() const { return matched_->recipe; }
  [[nodiscard]] size_t lanes() const { return matched_->lanes; }
  [[nodiscard]] size_t threads() const { return evaluation_->threads(); }
  [[nodiscard]] std::span<const ImageMatches* const> images() const { return matched_->images; }
  /// For each image, what is drawn to get it: its video, or else itself.
  [[nodiscard]] const std::vector<Id>& units() const { return units_; }
  /// "image" or "video".
  [[nodiscard]] std::string unit_name() const { return by_video_ ? "video" : "image"; }

  /// Drops the classes that `other` lacks, where a protocol finds its classes in the images.
  void keep_classes_of(const Sample& other);

  /// The scores when image i counts `weights[i]` times. These three are thread-safe.
  [[nodiscard]] Resampled weighted(std::span<const uint32_t> weights) const;
  /// The same, the slow way: the protocol is given each image that many times.
  [[nodiscard]] Resampled repeated(std::span<const uint32_t> weights) const;
  [[nodiscard]] Resampled summarize(std::span<const ImageMatches* const> images) const;

 private:
  void find_units();

  std::shared_ptr<const StateHeader> header_;
  std::shared_ptr<Evaluation> evaluation_;
  Scores scores_;
  std::optional<Matched> matched_;
  std::vector<Id> units_;
  bool by_video_ = false;
  std::optional<Reweighter> reweighter_;
};

/// The units of one or more samples. Every sample gets the same draws, which is what pairs them.
class Bootstrap {
 public:
  /// Throws InvalidInput for options out of range. Keeps the pointers.
  Bootstrap(std::vector<const Sample*> samples, const BootstrapOptions& options);

  [[nodiscard]] const std::vector<Id>& units() const { return units_; }
  /// For each of a sample's images, its place in units().
  [[nodiscard]] const std::vector<uint32_t>& unit_of(size_t sample) const {
    return unit_of_[sample];
  }

  /// Each resample's scores: the second sample's less the first's, or the only one's. Of the
  /// classes' scores it keeps those at the places `classes`.
  [[nodiscard]] std::vector<Resampled> run(std::span<const size_t> classes = {}) const;

 private:
  std::vector<const Sample*> samples_;
  BootstrapOptions options_;
  std::vector<Id> units_;
  std::vector<std::vector<uint32_t>> unit_of_;
};

/// The central share of `values`, leaving out NaN, widened if need be to hold `estimate`. With
/// `allow_for_bias`, the distance from the estimate to their median is taken as its own bias.
[[nodiscard]] std::optional<Interval> percentile_interval(std::vector<double> values,
                                                          std::optional<double> estimate,
                                                          double confidence, bool allow_for_bias);

}  // namespace boresight::detail
