// Ground truth and results in any of the detection formats, told apart by what is at the path.
#pragma once

#include "boresight/core/setting_spec.h"
#include "boresight/formats/coco.h"
#include "boresight/formats/problems.h"

namespace boresight::detail {

struct AnyReading {
  CocoReading coco;  ///< Its shapes and threads hold for every format.
  /// A file of class names, or the names with commas between them. Looked for, if empty.
  std::string names;
  std::filesystem::path images;  ///< Likewise looked for.
  std::string split;             ///< By default "val".
  bool confidence_first = false;
  bool keep_classes = false;  ///< The caller translates the results' classes itself.
  /// For the public `read`: keep every shape, and leave to the Evaluator what depends on scoring.
  bool as_written = false;
  Problems* problems = nullptr;  ///< If set, bad rows and pictures go here, and are left out.
  std::shared_ptr<const Input> opened;  ///< Stands for a pipe, which can be read only once.
};

/// The settings that say how to read a dataset, and the reading that checked settings ask for.
[[nodiscard]] std::vector<SettingSpec> file_settings();
[[nodiscard]] AnyReading reading_from(const Settings& settings, size_t threads = 1);
/// A flag that only the public `read` adds to checked settings. It sets `as_written`.
inline constexpr const char* kAsWritten = "as_written";

/// Where a format has only class names, they are numbered from 1: in the order of `names`, or else
/// alphabetically. The table's warnings and notes say what was decided and what was passed over.
[[nodiscard]] Table read_any_truth(const std::filesystem::path& path, const AnyReading& reading);

/// Results in the ids and the pixels of `truth`. Without one they keep their own ids, and are
/// `unaligned`. A table without a source stands for none too.
[[nodiscard]] Table read_any_results(const std::filesystem::path& path, const Table* truth,
                                     AnyReading reading);

/// stream_coco_results, where that gives what read_any_results would. Otherwise false.
[[nodiscard]] bool stream_any_results(const std::filesystem::path& path, const Table& truth,
                                      const CocoReading& reading,
                                      const std::function<void(Table&)>& take);

/// Whether what is at `path` has scores.
[[nodiscard]] bool holds_results(const std::filesystem::path& path, const AnyReading& reading);

/// The names that `split` may have. Empty if the dataset is not divided.
[[nodiscard]] std::vector<std::string> list_splits(const std::filesystem::path& path);

}  // namespace boresight::detail
