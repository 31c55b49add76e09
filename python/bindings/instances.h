// Python's arrays and masks as Instances, and keyword arguments as Settings.
#pragma once

#include "bindings/support.h"
#include "boresight/core/settings.h"
#include "boresight/eval/evaluator.h"
#include "boresight/labels/labels.h"

namespace boresight::python {

/// The keyword arguments that describe rows. Each is null or None if it was not given.
struct RowArguments {
  nb::handle boxes_xyxy, boxes_xywh, scores, category_ids, masks, keypoints, areas, crowd, ignore;
  nb::handle track_ids, difficulty, rotated_boxes;
};

/// From one id, a list of them, or an array of numbers or of strings.
class OwnedIds {
 public:
  OwnedIds(nb::handle object, const char* name);

  [[nodiscard]] Ids view() const { return ids_.empty() ? Ids(integers_) : Ids(ids_); }

 private:
  std::vector<Id> ids_;
  std::vector<int64_t> integers_;
};

/// Holds converted arguments. Make and destroy it with the GIL; view() needs none.
class OwnedInstances {
 public:
  explicit OwnedInstances(const RowArguments& given);

  [[nodiscard]] Instances view() const {
    return {boxes_xyxy_,   boxes_xywh_, scores_, category_ids_.view(), masks_,      keypoints_,
            areas_,        crowd_,      ignore_, track_ids_,           difficulty_, {},
            rotated_boxes_};
  }

 private:
  void add_masks(nb::handle masks);
  void add_dense_masks(const HostArray& array);
  void add_rle(nb::handle rle);

  std::vector<double> boxes_xyxy_, boxes_xywh_, scores_, keypoints_, areas_;
  OwnedIds category_ids_;
  std::vector<Mask> masks_;
  std::vector<uint8_t> crowd_, ignore_;
  std::vector<int64_t> track_ids_, difficulty_;
  std::vector<double> rotated_boxes_;
  // What masks_ points into.
  std::vector<nb::object> texts_;
  std::vector<HostArray> arrays_;
};

[[nodiscard]] inline bool is_given(nb::handle object) {
  return object.is_valid() && !object.is_none();
}

/// As for OwnedIds.
[[nodiscard]] std::vector<Id> to_ids(nb::handle object, const char* name);

/// The x, y and z of `poses` poses, from [poses, J, 3 or more], or for one pose from [J, 3 or
/// more].
[[nodiscard]] std::vector<double> joints_from(nb::handle object, size_t poses);

[[nodiscard]] Settings to_settings(const nb::dict& keywords);

/// From "warn", "empty", "skip" or "error".
[[nodiscard]] Missing to_missing(const std::string& name);

}  // namespace boresight::python
