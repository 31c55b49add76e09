#include "bindings/label_maps.h"

#include "bindings/instances.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"

namespace boresight::python {
namespace {

bool is_sequence_of_values(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) ||
         PyRange_Check(object.ptr()) ||
         (nb::hasattr(object, "ndim") && nb::cast<int>(object.attr("ndim")) > 0);
}

// `held` keeps the memory alive.
LabelArray label_array_from(nb::handle object, const char* name, std::vector<HostArray>& held) {
  LabelArray labels;
  if (!is_given(object)) return labels;
  const HostArray& array = held.emplace_back(host_array(object, name));
  if (array.ndim() == 0) detail::fail("{} is one number; give a 2D or 3D label map", name);
  const auto code = static_cast<nb::dlpack::dtype_code>(array.dtype().code);
  labels.data = array.data();
  labels.kind = code == nb::dlpack::dtype_code::Float ? 'f'
                : code == nb::dlpack::dtype_code::Int ? 'i'
                                                      : 'u';
  labels.item_size = array.itemsize();
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    labels.shape.push_back(array.shape(axis));
    labels.strides.push_back(array.stride(axis));
  }
  return labels;
}

std::vector<Segment> segments_from(nb::handle records, const char* name) {
  std::vector<Segment> segments;
  if (!is_given(records)) return segments;
  for (const nb::handle record : records) {
    const auto field = [&](const char* key) {
      return nb::hasattr(record, "get") ? record.attr("get")(key) : nb::none();
    };
    const std::optional<Id> id = to_id(field("id"));
    const std::optional<Id> category = to_id(field("category_id"));
    if (!id || !id->is_integer() || !category) {
      detail::fail(
          "{}: entry {} is not a dict with a whole number as \"id\", and a \"category_id\"", name,
          segments.size());
    }
    Segment& segment = segments.emplace_back(
        Segment{id->integer(), *category, static_cast<bool>(nb::bool_(field("iscrowd")))});
    if (const nb::object area = field("area"); !area.is_none())
      segment.area = static_cast<double>(nb::float_(area));
  }
  return segments;
}

void add_label_maps(Evaluator& self, nb::handle image_id, nb::handle prediction, nb::handle truth,
                    nb::handle spacing, nb::handle segments, nb::handle truth_segments) {
  const std::vector<Id> ids = to_ids(image_id, "image_id");
  const bool is_batch = is_sequence_of_values(image_id);
  const auto entry = [&](nb::handle argument, const char* name, size_t i) {
    if (!is_batch || !is_given(argument)) return nb::borrow(argument);
    if (nb::len(argument) != ids.size()) {
      detail::fail("{} has {} for {}; give one for each", name,
                   detail::counted(nb::len(argument), "entry", "entries"),
                   detail::counted(ids.size(), "image id"));
    }
    return nb::object(argument[nb::int_(i)]);
  };
  const bool has_spacing_each = is_batch && is_sequence_of_values(spacing) &&
                                nb::len(spacing) > 0 &&
                                is_sequence_of_values(nb::object(spacing[nb::int_(0)]));
  std::vector<HostArray> held;
  std::vector<LabelMaps> maps(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    maps[i].prediction = label_array_from(entry(prediction, "prediction", i), "prediction", held);
    maps[i].truth = label_array_from(entry(truth, "truth", i), "truth", held);
    maps[i].segments = segments_from(entry(segments, "segments", i), "segments");
    maps[i].truth_segments =
        segments_from(entry(truth_segments, "truth_segments", i), "truth_segments");
    if (!is_given(spacing)) continue;
    const nb::object own = has_spacing_each ? entry(spacing, "spacing", i) : nb::borrow(spacing);
    maps[i].spacing = elements<double>(host_array(own, "spacing"), "spacing");
  }
  const Unlocked unlocked;
  detail::Evaluation::of(self).add_maps(ids, maps);
}

}  // namespace

void def_label_maps(nb::class_<Evaluator>& evaluator) {
  evaluator.def(
      "__init__",
      [](Evaluator* self, int threads, const nb::kwargs& settings) {
        if (!settings.contains("protocol"))
          throw nb::type_error("give the ground truth, or a protocol that scores label maps");
        new (self) Evaluator(Evaluator::for_label_maps(to_settings(settings), threads));
      },
      nb::kw_only(), "threads"_a = 0, "settings"_a,
      nb::sig("def __init__(self, *, threads: int = 0, **settings: object) -> None"),
      "For semantic, surface and panoptic, when each image's truth comes with its prediction.");
  evaluator.def(
      "add", add_label_maps, "image_id"_a, nb::kw_only(), "prediction"_a, "truth"_a = nb::none(),
      "spacing"_a = nb::none(), "segments"_a = nb::none(), "truth_segments"_a = nb::none(),
      "Add one 2D or 3D label map, with its `truth` unless the evaluator has files of that.\n\n"
      "`spacing` has a voxel's size along each axis. For panoptic, the maps hold segment ids, and\n"
      "`segments` and `truth_segments` are COCO's segments_info. For a batch, give a sequence of\n"
      "ids, and an entry for each in the other arguments; one `spacing` may serve them all.");
}

}  // namespace boresight::python
