// Lines a table of detections up with the ground truth: its ids, its boxes and its areas.
#pragma once

#include "boresight/eval/tally.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

struct Intake {
  /// Applies the settings result_classes, result_boxes and normalised, and notes unknown ids in
  /// `tally`. Throws InvalidInput for an id that cannot be scored.
  Intake(Table found, const Truth& truth, const Protocol::Traits& traits, const Settings& settings,
         size_t threads, Tally& tally);

  /// One image as a matcher takes it. `image` is the table's, or kNone for no detections. The
  /// result may point into `buffer`.
  [[nodiscard]] ImageInput input(const Truth& truth, uint32_t image, uint32_t slot,
                                 std::vector<uint32_t>& buffer) const;

  Table table;
  std::vector<uint32_t>
      image_slot;  ///< For each of the table's images: a slot, kSlotLeftOut or kNone.
  std::vector<uint32_t> category_slot;  ///< Likewise, or kSlotClassless.
  RowGroups rows;                       ///< By the table's image.
};

}  // namespace boresight::detail
