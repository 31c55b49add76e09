// Reading every split of a dataset, past whatever is wrong with it.
#pragma once

#include "boresight/check/check.h"
#include "boresight/dataset/image_files.h"

namespace boresight::detail {

struct CheckedSplit {
  std::string name;
  Table truth;
  std::vector<ImageFile> pictures;  ///< One for each of the table's images.
};

/// Training first, then validation, then test. What the readers left out or remarked on goes into
/// `result`.
[[nodiscard]] std::vector<CheckedSplit> read_all_splits(
    std::span<const std::filesystem::path> paths, const Settings& settings, size_t threads,
    DatasetCheck& result);

}  // namespace boresight::detail
