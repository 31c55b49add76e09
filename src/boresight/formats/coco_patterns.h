// The quick way through COCO results: records that are spelled like an earlier one.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/io/record_patterns.h"

namespace boresight::detail {

/// Gives a record the row that the general reader would. It takes only the commonest forms.
class ResultPatterns {
 public:
  explicit ResultPatterns(const CocoReading& reading) : reading_(reading) {}

  /// Adds the record's row and moves past it, or returns false and does nothing.
  bool read(JsonScanner& json, Table& rows, MaskCodec& codec);
  /// `record` is one that `read` did not take, and that the general reader did.
  void learn(const char* record);

 private:
  // The slots of a pattern's values. kNone for what it lacks, or what is not kept.
  struct Slots {
    uint32_t image = kNone, category = kNone, score = kNone, box = kNone, file_name = kNone;
    uint32_t pose = kNone, pose_size = 0, mask_size = kNone, mask_text = kNone;
    bool image_is_text = false;

    bool operator==(const Slots&) const = default;
  };

  [[nodiscard]] std::optional<Slots> slots_of(const RecordPatterns::Members& members) const;

  CocoReading reading_;
  RecordPatterns patterns_{{"image_id", "category_id"}};
  std::vector<Slots> slots_;
};

}  // namespace boresight::detail
