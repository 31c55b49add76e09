// Scores for groups of images, such as each camera's, from one matching.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "boresight/analysis/compare.h"

namespace boresight {

inline constexpr size_t kMaxSlices = 1000;
/// The slice of the images that have no value.
inline constexpr const char* kNoValue = "(none)";

/// Where each image's value comes from.
struct SliceBy {
  /// A column of `attributes`; without that file, a field of the images, or "folder".
  std::string key;
  /// CSV or JSON that names each image by its id or its file's name.
  std::filesystem::path attributes;
  /// Or the values themselves, by image id. Then `key` is only a title.
  std::optional<std::map<Id, std::string>> values;
};

struct Slice {
  std::string value;
  std::vector<Id> images;
  /// As from scoring these images alone, bit for bit.
  std::vector<Metric> metrics;
  std::vector<std::optional<Interval>> interval;  ///< For each metric, if asked for.
  /// From `compare_slices`: each metric in A and in B. `metrics` are then B's.
  std::vector<Change> changes;
};

struct Slices {
  std::string key;
  std::vector<Slice> slices;  ///< By value: numbers, then texts, then kNoValue.
  std::vector<std::string> warnings;

  /// One object with a member for each value.
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string table() const;
};

/// Throws InvalidInput if no image has a value, if there are more than kMaxSlices values, or if
/// the evaluator came from bytes and `by` needs the images' fields or names.
[[nodiscard]] Slices slices(const Evaluator& evaluator, const SliceBy& by,
                            Missing missing = Missing::kWarn);
/// Likewise, with the intervals that `intervals` gives each slice alone.
[[nodiscard]] Slices slices(const Evaluator& evaluator, const SliceBy& by,
                            const BootstrapOptions& options);
/// What `compare` gives each slice alone. One of the evaluators may have come from bytes.
[[nodiscard]] Slices compare_slices(const Evaluator& a, const Evaluator& b, const SliceBy& by,
                                    const BootstrapOptions& options = {});

}  // namespace boresight
