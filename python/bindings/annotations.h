// What the bindings of Detections, GroundTruth and Evaluator share.
#pragma once

#include "bindings/batches.h"
#include "boresight/core/text.h"

namespace boresight::python {

/// A copy for use without the GIL, while another thread may add to the original.
template <typename T>
[[nodiscard]] T snapshot(const T& annotations) {
  return annotations;
}

/// `source` is a path or an instance of Class.
template <typename Class>
std::variant<std::filesystem::path, Class> path_or(nb::handle source, const char* name,
                                                   const char* class_name) {
  if (nb::isinstance<Class>(source)) return nb::cast<Class>(source);
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) {
    throw nb::type_error(detail::str("{} must be a path or {}, not {}", name, class_name,
                                     nb::inst_name(source).c_str())
                             .c_str());
  }
  return path;
}

/// Defines `add` with the arguments that Detections and Evaluator share.
template <typename Self>
void def_add(auto& bound, void (*take)(Self&, std::vector<detail::Table>),
             bool (*take_directly)(Self&, nb::handle, const RowArguments&) = nullptr) {
  bound.def(
      "add",
      [take, take_directly](Self& self, nb::handle image_id, nb::handle boxes_xyxy,
                            nb::handle boxes_xywh, nb::handle scores, nb::handle category_ids,
                            nb::handle masks, nb::handle keypoints, nb::handle track_ids,
                            nb::handle rotated_boxes) {
        const RowArguments rows{boxes_xyxy, boxes_xywh, scores, category_ids, masks, keypoints,
                                {},         {},         {},     track_ids,    {},    rotated_boxes};
        if (take_directly != nullptr && take_directly(self, image_id, rows)) return;
        take(self, detections_tables(image_id, rows));
      },
      "image_id"_a, nb::kw_only(), "boxes_xyxy"_a = nb::none(), "boxes_xywh"_a = nb::none(),
      "scores"_a = nb::none(), "category_ids"_a = nb::none(), "masks"_a = nb::none(),
      "keypoints"_a = nb::none(), "track_ids"_a = nb::none(), "rotated_boxes"_a = nb::none(),
      "Add one image's detections, as NumPy arrays, tensors, any DLPack arrays, or lists.\n\n"
      "For a batch, give a sequence of image ids. The other arguments then have an entry for each\n"
      "image, or are flat, with an image id for each detection. `masks` is [N, H, W], or a list "
      "of\n"
      "arrays, COCO RLE dicts or polygon lists. `keypoints` is [N, K, 3]. `track_ids` joins\nboxes "
      "into tubes. `rotated_boxes` is [N, 4, 2] or [N, 8] corners, or [N, 5]: the centre,\nwidth, "
      "height and radians.");
  bound.def(
      "add_joints",
      [take](Self& self, nb::handle sample_ids, nb::handle joints) {
        take(self, joints_tables(sample_ids, joints));
      },
      "sample_ids"_a, "joints"_a,
      "Add predicted 3D poses: [B, J, 3] with B ids, or [J, 3] with one.");
}

}  // namespace boresight::python
