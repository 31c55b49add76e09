// The quick way through COCO's annotations and results: records spelled like an earlier one.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/io/record_patterns.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

/// The number for an image in a batch's rows, as Table::append takes it. `known` may be null.
[[nodiscard]] uint32_t number_of_image(const auto& id, const IdIndex* known, Table& rows) {
  if (known == nullptr) return rows.intern_image(id);
  const uint32_t number = known->find(id);
  return number != kNone ? number : known->size() + rows.intern_image(id);
}

/// Gives a record the row that the general reader would. It takes only the commonest forms.
class CocoPatterns {
 public:
  CocoPatterns(Side side, const CocoReading& reading, const IdIndex* known);

  /// As RecordBatch::read_alike.
  size_t read(std::string_view& text, const char* limit, Table& rows, MaskCodec& codec);
  /// `record` is one that `read` did not take, and that the general reader did.
  void learn(const char* record, const char* next);

 private:
  // The places of a pattern's values. kNone for what it lacks, or what is not kept.
  struct Places {
    uint32_t image = kNone, image_text = kNone, category = kNone, box = kNone;
    uint32_t pose = kNone, pose_size = 0, mask_size = kNone, mask_text = kNone;
    uint32_t score = kNone, file_name = kNone;
    uint32_t id = kNone, area = kNone, crowd = kNone, ignore = kNone, visible = kNone;

    bool operator==(const Places&) const = default;
  };

  [[nodiscard]] std::optional<Places> places_of(const RecordPatterns::Members& members) const;
  [[nodiscard]] bool place(std::string_view key, const RecordPatterns::Member& member, bool boxless,
                           Places& at) const;
  [[nodiscard]] std::span<const MatchedRecord> add_shapes(std::span<const MatchedRecord> records,
                                                          Table& rows, MaskCodec& codec) const;

  bool truth_;
  CocoReading reading_;
  const IdIndex* known_;
  RecordPatterns patterns_;
  std::vector<Places> places_;
  bool any_shapes_ = false;
};

}  // namespace boresight::detail
