#include "boresight/compat/mmdet.h"

#include <deque>

#include "bindings/instances.h"
#include "boresight/core/text.h"

namespace boresight::python {
namespace {

std::vector<double> scored_boxes(nb::handle boxes, const Id& image_id) {
  const HostArray array = host_array(boxes, "results");
  if (array.size() > 0 && (array.ndim() != 2 || array.shape(1) != 5)) {
    detail::fail(
        "results of image {}: an array of boxes has the shape {}; it must be [N, 5]: x1, y1, x2, "
        "y2, score",
        detail::show(image_id), shape_of(array));
  }
  return elements<double>(array, "results");
}

}  // namespace

void bind_mmdet(nb::module_& module) {
  module.def(
      "add_mmdet_classes", [](Detections& found, const Id& image_id, const nb::list& boxes,
                              const nb::list& masks, nb::handle category_ids, bool plus_one) {
        std::deque<std::vector<double>> values;
        std::deque<OwnedInstances> shapes;
        mmdet::Stage classes;
        for (size_t i = 0; i < boxes.size(); ++i) {
          const nb::object own = i < masks.size() ? nb::object(masks[i]) : nb::none();
          classes.push_back({values.emplace_back(scored_boxes(boxes[i], image_id)),
                             shapes.emplace_back(RowArguments{.masks = own}).view().masks});
        }
        mmdet::add(found, image_id, classes, {to_ids(category_ids, "category_ids"), plus_one});
      });
  module.def(
      "add_mmdet_proposals",
      [](Detections& found, const Id& image_id, nb::handle boxes,
         const std::optional<Id>& category_id, bool plus_one) {
        mmdet::add_proposals(found, image_id, scored_boxes(boxes, image_id),
                             {.plus_one = plus_one, .proposal_category_id = category_id});
      },
      "found"_a, "image_id"_a, "boxes"_a, "category_id"_a.none(), "plus_one"_a);
}

}  // namespace boresight::python
