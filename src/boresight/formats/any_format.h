// Ground truth and results in any of the detection formats, told apart by what is at the path.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/formats/yolo_dataset.h"

namespace boresight::detail {

struct AnyReading {
  CocoReading coco;
  YoloPaths yolo;
  bool confidence_first = false;
  bool keep_classes = false;            ///< The caller translates the results' classes itself.
  std::shared_ptr<const Input> opened;  ///< Stands for a pipe, which can be read only once.
};

/// COCO JSON, a YOLO dataset or Pascal VOC XML. VOC's categories are numbered from 1, in the order
/// of the names file or else of their names.
[[nodiscard]] Table read_any_truth(const std::filesystem::path& path, const AnyReading& reading);

/// Results in any of those formats, in the ids and the pixels of `truth`, which may be null.
[[nodiscard]] Table read_any_results(const std::filesystem::path& path, const Table* truth,
                                     AnyReading reading);

/// stream_coco_results, where that gives what read_any_results would. Otherwise false.
[[nodiscard]] bool stream_any_results(const std::filesystem::path& path, const Table& truth,
                                      const CocoReading& reading,
                                      const std::function<void(Table&)>& take);

/// Whether what is at `path` has scores.
[[nodiscard]] bool holds_results(const std::filesystem::path& path, const AnyReading& reading);

}  // namespace boresight::detail
