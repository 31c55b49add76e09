#include "bindings/batches.h"

#include "boresight/core/text.h"
#include "boresight/labels/instances.h"

namespace boresight::python {

using detail::Table;

namespace {

size_t axes_of(nb::handle array, const char* name) {
  return is_given(array) ? host_array(array, name).ndim() : 0;
}

bool is_batch_of_rotated(nb::handle boxes) {
  if (!is_given(boxes)) return false;
  const HostArray array = host_array(boxes, "rotated_boxes");
  return array.ndim() > 3 || (array.ndim() == 3 && array.shape(2) != 2);
}

// Whether the arguments have an entry for each image, not for each detection.
bool is_nested(const RowArguments& rows) {
  if (!is_given(rows.scores)) return true;
  if (PyList_Check(rows.scores.ptr()) || PyTuple_Check(rows.scores.ptr())) {
    for (const nb::handle entry : rows.scores) {
      if (PyFloat_Check(entry.ptr())) continue;
      if (nb::hasattr(entry, "ndim") ? nb::cast<int>(entry.attr("ndim")) > 0
                                     : entry.is_none() || nb::hasattr(entry, "__len__") ||
                                           nb::hasattr(entry, "__dlpack__"))
        return true;
    }
    return false;
  }
  const HostArray scores = host_array(rows.scores, "scores");
  if (scores.ndim() != 2 || scores.shape(1) != 1) return scores.ndim() > 1;
  // [N, 1] is a column, unless the shapes have an axis for the images too.
  return axes_of(rows.boxes_xyxy, "boxes_xyxy") > 2 || axes_of(rows.boxes_xywh, "boxes_xywh") > 2 ||
         axes_of(rows.keypoints, "keypoints") > 3 || is_batch_of_rotated(rows.rotated_boxes);
}

Table detections_table(const Ids& ids, const RowArguments& rows) {
  const OwnedInstances owned(rows);
  const Unlocked unlocked;
  return table_from(ids, owned.view(), detail::Side::kDetections);
}

}  // namespace

std::vector<Table> detections_tables(nb::handle image_id, const RowArguments& rows) {
  const OwnedIds owned_ids(image_id, "image_id");
  const Ids ids = owned_ids.view();
  if (image_id.is_none()) detail::fail("image_id is None; give the id that the ground truth has");
  const bool single = PyLong_Check(image_id.ptr()) || PyUnicode_Check(image_id.ptr()) ||
                      (nb::hasattr(image_id, "ndim") && nb::cast<int>(image_id.attr("ndim")) == 0);
  std::vector<Table> tables;
  if (single || !is_nested(rows)) {
    const bool no_rows = ids.size() > 1 && nb::len(rows.scores) == 0;
    if (!no_rows) {
      tables.push_back(detections_table(ids, rows));
      return tables;
    }
    for (size_t i = 0; i < ids.size(); ++i)
      tables.push_back(detections_table(std::array{ids[i]}, rows));
    return tables;
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto entry = [&](nb::handle batch, const char* name) -> nb::object {
      if (!is_given(batch)) return nb::none();
      const nb::object sequence =
          nb::hasattr(batch, "__len__")
              ? nb::borrow(batch)
              : nb::module_::import_("boresight._arrays").attr("to_host")(batch, name);
      if (nb::len(sequence) != ids.size())
        detail::fail("{} has {} entries for a batch of {} images; give one for each", name,
                     nb::len(sequence), ids.size());
      return sequence[nb::int_(i)];
    };
    tables.push_back(
        detections_table(std::array{ids[i]}, {entry(rows.boxes_xyxy, "boxes_xyxy"),
                                              entry(rows.boxes_xywh, "boxes_xywh"),
                                              entry(rows.scores, "scores"),
                                              entry(rows.category_ids, "category_ids"),
                                              entry(rows.masks, "masks"),
                                              entry(rows.keypoints, "keypoints"),
                                              {},
                                              {},
                                              {},
                                              entry(rows.track_ids, "track_ids"),
                                              {},
                                              entry(rows.rotated_boxes, "rotated_boxes")}));
  }
  return tables;
}

std::vector<Table> joints_tables(nb::handle sample_ids, nb::handle joints) {
  const std::vector<Id> ids = to_ids(sample_ids, "sample_ids");
  const std::vector<double> points = joints_from(joints, ids.size());
  std::vector<Table> tables;
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t width = points.size() / ids.size();
    tables.push_back(table_from({&ids[i], 1},
                                {.joints = std::span(points).subspan(i * width, width)},
                                detail::Side::kDetections));
  }
  return tables;
}

}  // namespace boresight::python
