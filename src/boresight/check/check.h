// Finding what is wrong with a dataset, across all its splits.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <variant>

#include "boresight/check/suspect.h"
#include "boresight/core/setting_spec.h"
#include "boresight/geometry/box.h"
#include "boresight/image/image.h"
#include "boresight/labels/labels.h"

namespace boresight::detail {

enum ProblemKind {
  kLeak,
  kDuplicateImage,
  kUnreadableImage,
  kSizeMismatch,
  kOrphanLabel,
  kBadShape,
  kDuplicateShape,
  kEmptyClass,
  kProblemKinds,
};

struct ProblemText {
  const char* name;
  const char* meaning;
};

inline constexpr std::array<ProblemText, kProblemKinds> kProblemTexts = {{
    {"leak", "Pictures that are in two splits, which flatters the score. Keep each in one."},
    {"duplicate_image", "Pictures that a split has twice. Remove the copies."},
    {"unreadable_image", "Pictures that cannot be decoded."},
    {"size_mismatch", "Pictures of another size than their labels state."},
    {"orphan_label", "Labels without a picture."},
    {"bad_shape", "Shapes that are malformed, reversed, empty or off the picture."},
    {"duplicate_shape", "Shapes that are labelled twice. Remove the repeats."},
    {"empty_class", "Classes without an object in any split."},
}};

/// One occurrence of a problem.
struct ProblemCase {
  std::string message;                          ///< Names the file, and the line or record.
  std::vector<std::filesystem::path> pictures;  ///< For the page to show.
  std::optional<Box> box;                       ///< In the first one's pixels.
};

struct SplitCounts {
  std::string name;
  size_t images = 0;
  size_t objects = 0;
  size_t images_without_objects = 0;
};

struct ClassCounts {
  std::string name;
  size_t objects = 0;
  size_t images = 0;
  std::vector<size_t> objects_by_split;
};

struct DatasetStatistics {
  static constexpr std::array<const char*, 3> kObjectSizes = {"small", "medium", "large"};

  size_t images = 0;
  size_t objects = 0;
  std::vector<SplitCounts> splits;
  std::vector<ClassCounts> classes;
  std::array<size_t, 3> object_sizes{};  ///< COCO's ranges, for the objects measured in pixels.
  std::vector<std::pair<ImageSize, size_t>> image_sizes;  ///< The commonest first.
};

struct DatasetCheck {
  std::string dataset;
  std::array<std::vector<ProblemCase>, kProblemKinds> problems;
  DatasetStatistics statistics;
  bool has_results = false;
  std::vector<Suspect> suspects;      ///< The likeliest first. They do not count as problems.
  std::vector<std::string> warnings;  ///< What could not be checked, and what may be meant.
  std::vector<std::string> notes;     ///< What the readers decided or passed over.

  [[nodiscard]] size_t problem_count() const;
  /// Has every case. The text and the page have the first few of each kind.
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string suspects_csv() const;
  /// Decodes the few pictures that it shows.
  [[nodiscard]] std::string html() const;
};

struct CheckOptions {
  Settings settings;  ///< Of dataset_check_settings().
  int threads = 0;
  std::function<void(size_t done, size_t total)>
      progress;  ///< Of pictures, on the caller's thread.
  /// A model's detections on one split, by which to look for wrong labels.
  std::optional<std::variant<std::filesystem::path, Detections>> results;
};

[[nodiscard]] std::vector<SettingSpec> dataset_check_settings();

/// `paths` is a dataset, or each of its splits. Throws only if one cannot be opened at all.
[[nodiscard]] DatasetCheck check_dataset(std::span<const std::filesystem::path> paths,
                                         const CheckOptions& options);

}  // namespace boresight::detail
