// The three kinds of record in COCO JSON. Each batch commits its records to `table`.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/io/json_file.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

/// A RowFlag of this reader alone. It marks such as "iscrowd": "0", which is true to pycocotools.
inline constexpr uint8_t kLooselyRead = 128;

class TableBatch : public RecordBatch {
 public:
  explicit TableBatch(Table& table) : table_(table) {}

  void commit(double share) override;
  void use() override;
  void clear() override { rows_.clear(); }
  void finish() override { table_.arena.absorb(std::move(rows_.arena)); }
  /// Those read since the last `clear`.
  [[nodiscard]] Table& rows() { return rows_; }

 protected:
  Table& table_;
  Table rows_;
  size_t known_images_ = 0;  // As for Table::append.

 private:
  std::vector<std::span<const std::byte>> soon_written_;
};

[[nodiscard]] std::function<std::unique_ptr<RecordBatch>()> coco_image_batches(Table& table);
[[nodiscard]] std::unique_ptr<RecordBatch> coco_category_batch(Table& table);
/// `known` may be a copy of the table's image ids, for ground truth. That makes commits quicker.
[[nodiscard]] std::unique_ptr<TableBatch> coco_annotation_batch(Table& table, Side side,
                                                                const CocoReading& reading,
                                                                const IdIndex* known = nullptr);

}  // namespace boresight::detail
