// The result of an evaluation, whatever its protocol.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "boresight/core/id.h"

namespace boresight {

struct Metric {
  std::string name;
  std::optional<double> value;  ///< Never rounded. Empty where undefined.
  bool higher_is_better = true;
};

struct ClassScores {
  Id id;
  std::string name;  ///< Unique within one Scores.
  std::vector<Metric> metrics;
};

/// A read-only array in row-major order. Copies share the values.
struct Array {
  std::vector<size_t> shape;
  std::span<const double> values;
  std::shared_ptr<const void> owner;
};

struct Scores {
  std::string protocol;
  std::vector<Metric> metrics;  ///< The headline comes first.
  std::vector<ClassScores> per_class;
  std::vector<std::string> warnings;  ///< One for each kind of problem, with its count.
  std::string table;                  ///< The metrics, laid out as the benchmark prints them.

  /// COCO and LVIS: the reference's own list and arrays, with -1 where undefined. COCO's axes are
  /// [IoU threshold, recall threshold, category, area range, cap]; `recall` lacks the second.
  std::vector<double> stats;
  Array precision;
  Array recall;
  Array scores;

  /// What was decided or passed over in reading the files, such as the split. None is a problem.
  std::vector<std::string> notes;
  std::vector<ClassScores> per_video;  ///< Tracking: each sequence's metrics.
  Array confusion;                     ///< Semantic: pixels by [true class, predicted class].

  /// Under defer_curves, `precision` and `scores` are empty, and calling this makes the two.
  std::function<std::pair<Array, Array>()> deferred_curves;

  /// Throws InvalidInput, listing the names, if there is no such metric.
  [[nodiscard]] const Metric& metric(std::string_view name) const;
  [[nodiscard]] std::optional<double> operator[](std::string_view name) const {
    return metric(name).value;
  }

  /// One object: protocol, metrics, per_class, warnings and, where there are any, stats, notes and
  /// confusion.
  [[nodiscard]] std::string to_json() const;
};

/// Whether this process's evaluations leave `precision` and `scores` to Scores::deferred_curves.
/// The two take 200 KB for each category. The command and the Python package defer them.
void defer_curves(bool wanted = true);

namespace detail {
[[nodiscard]] bool curves_are_deferred();
}

}  // namespace boresight
