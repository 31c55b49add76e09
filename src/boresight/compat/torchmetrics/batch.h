// The arguments of one `update`: checking them, and turning them into tables.
#pragma once

#include "boresight/compat/torchmetrics/options.h"
#include "boresight/labels/table.h"

namespace boresight::detail::torchmetrics {

/// `preds` or `target`, with the images' rows one after another. A column that was not given is
/// empty.
struct Rows {
  std::string name;              ///< For messages.
  std::vector<uint32_t> counts;  ///< Of each image's rows.
  std::vector<int> box_digits;  ///< For each image: the bits in the significand of its boxes' type.
  std::vector<double> labels;
  std::vector<double> boxes;  ///< Four for each row.
  std::vector<double> scores;
  std::vector<double> crowds;
  std::vector<double> areas;
  std::vector<StoredMask> masks;
  Arena arena;

  /// Appends to `masks`. The pixels are not needed afterwards.
  void add_masks(std::span<const DenseMask> dense, size_t threads);
  /// As `preds[2]["boxes"][5]`.
  [[nodiscard]] std::string where(std::string_view key, size_t row) const;
};

struct Batch {
  Rows preds{.name = "preds"};
  Rows target{.name = "target"};
};

/// Throws InvalidInput, naming the row, for what cannot be scored. Converts the boxes to x, y, w
/// and h, rounding each step to their own type as torchvision does. Returns a warning, or nothing.
[[nodiscard]] std::string prepare(Batch& batch, const Options& options);

struct Tables {
  Table found;    ///< Without areas, which depend on the pass.
  Table objects;  ///< It lists every image, and the labels of both.
};

/// Of a prepared batch. The images are numbered from `first_image`.
[[nodiscard]] Tables tables_of(const Batch& batch, size_t first_image = 0);

}  // namespace boresight::detail::torchmetrics
