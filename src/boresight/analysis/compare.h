// How far a score could move with another draw of images, and whether a change is more than that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "boresight/eval/evaluator.h"

namespace boresight {

inline constexpr int kMaxResamples = 100000;

struct BootstrapOptions {
  int resamples = 1000;
  double confidence = 0.95;
  uint64_t seed = 0;  ///< The result depends on it, and not on the number of threads.
  Missing missing = Missing::kWarn;
};

struct Interval {
  double low = 0;
  double high = 0;
};

struct Intervals {
  Scores scores;                                  ///< Its warnings include the bootstrap's.
  std::vector<std::optional<Interval>> interval;  ///< For each metric. Empty where undefined.
  std::string unit;                               ///< What was drawn: "image" or "video".
  size_t units = 0;
  BootstrapOptions options;

  /// The scores' object, with `interval` and `bootstrap` added.
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string table() const;
};

/// Resamples the evaluator's images, or its videos under a video protocol.
/// Throws InvalidInput for options out of range.
[[nodiscard]] Intervals intervals(const Evaluator& evaluator, const BootstrapOptions& options = {});

/// What can be said of B, against A.
enum class Verdict { kUnclear, kBetter, kWorse, kSame };

/// A number in both A and B.
struct Change {
  Id id;  ///< Of a class, an image or a video.
  std::string name;
  std::optional<double> a;
  std::optional<double> b;
  std::optional<Interval> interval;  ///< Of the difference. Images have none.
  Verdict verdict = Verdict::kUnclear;

  [[nodiscard]] std::optional<double> difference() const {
    return a && b ? std::optional(*b - *a) : std::nullopt;
  }
};

struct Comparison {
  std::string protocol;
  std::vector<Change> metrics;  ///< The headline comes first, and its verdict is the comparison's.
  std::vector<Change> classes;  ///< All that moved, the furthest first.
  std::vector<Change> images;   ///< The 20 images or videos that moved furthest.
  std::string class_measure;    ///< The metric in `classes`.
  /// The number in `images`: "mistakes", the misses and false alarms at each model's best F1; or,
  /// where a protocol has no false alarms, the headline on that image alone.
  std::string image_measure;
  std::string unit;  ///< What was drawn: "image" or "video".
  size_t units = 0;
  BootstrapOptions options;
  std::vector<std::string> warnings;

  /// The verdict, as a sentence.
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string table() const;
};

/// Resamples both with the same draws. Throws InvalidInput unless they have the same ground truth
/// and settings and, under Missing::kSkip, the same images.
[[nodiscard]] Comparison compare(const Evaluator& a, const Evaluator& b,
                                 const BootstrapOptions& options = {});

}  // namespace boresight
