// The loops of COCOeval.evaluateImg and COCOeval.accumulate, on Python's records.
#include "bindings/coco_dicts.h"
#include "boresight/compat/cells.h"
#include "boresight/core/text.h"

namespace boresight::python {
namespace {

template <typename T, size_t kAxes>
using PackedArray = nb::ndarray<const T, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;

// Where pycocotools fails on an id that is no number, any number but 0 will do.
double id_as_number(nb::handle id) {
  if (!characters_of(id)) return float_of(id);
  try {
    return float_of(id);
  } catch (const nb::python_error&) {
    return 1;
  }
}

nb::object flag_array(std::vector<uint8_t> flags, size_t rows, size_t columns) {
  flags.reserve(1);
  auto* owned = new std::vector(std::move(flags));
  const nb::capsule owner(owned,
                          [](void* p) noexcept { delete static_cast<std::vector<uint8_t>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, bool>(owned->data(), {rows, columns}, owner));
}

// Fills in the part of an `evalImgs` record that comes from matching.
void evaluate_cell(const nb::dict& record, const nb::list& objects, const nb::list& found,
                   const std::optional<PackedArray<double, 2>>& ious,
                   const PackedArray<double, 1>& thresholds, double low, double high, size_t cap,
                   bool excused) {
  static const nb::handle id = dict_key("id"), area = dict_key("area"), score = dict_key("score"),
                          ignore = dict_key("ignore"), crowd = dict_key("iscrowd"),
                          verdict = dict_key("_ignore");
  const auto out_of_range = [&](nb::handle annotation) {
    const double value = float_of(annotation[area]);
    return value < low || value > high;
  };
  detail::CellInput cell;
  for (const nb::handle object : objects) {
    const bool ignored = nb::bool_(nb::handle(object[ignore])) || out_of_range(object);
    object[verdict] = ignored ? 1 : 0;
    const bool is_crowd{nb::bool_(nb::int_(object.attr("get")(crowd, 0)))};
    cell.objects.push_back({id_as_number(object[id]), ignored, is_crowd, cell.objects.size()});
  }
  std::stable_partition(cell.objects.begin(), cell.objects.end(),
                        [](const auto& object) { return !object.ignored; });
  nb::list object_ids, found_ids, found_scores;
  std::vector<int64_t> object_ignored;
  for (const auto& object : cell.objects) {
    object_ids.append(objects[object.column][id]);
    object_ignored.push_back(object.ignored ? 1 : 0);
  }

  std::vector<double> scores;
  for (const nb::handle detection : found) scores.push_back(float_of(detection[score]));
  for (const size_t place : detail::order_by_score(scores)) {
    if (cell.found.size() == cap) break;
    const nb::object detection = found[place];
    found_ids.append(detection[id]);
    found_scores.append(detection[score]);
    cell.found.push_back({id_as_number(detection[id]), excused || out_of_range(detection)});
  }

  const size_t count = cell.objects.size();
  if (ious && count > 0) {
    if (ious->shape(0) < cell.found.size() || ious->shape(1) < count) {
      detail::fail("ious has the shape [{}, {}] for {} and {}; compute it again", ious->shape(0),
                   ious->shape(1), detail::counted(cell.found.size(), "detection"),
                   detail::counted(count, "object"));
    }
    cell.ious.assign(ious->data(), ious->data() + ious->size());
    cell.columns = ious->shape(1);
  }
  detail::CellMatches matches = match_cell(cell, {thresholds.data(), thresholds.size()});
  record["dtIds"] = found_ids;
  record["gtIds"] = object_ids;
  record["dtMatches"] =
      to_numpy(std::move(matches.object_of), {thresholds.size(), cell.found.size()});
  record["gtMatches"] = to_numpy(std::move(matches.detection_of), {thresholds.size(), count});
  record["dtScores"] = found_scores;
  record["gtIgnore"] = to_numpy(std::move(object_ignored), {count});
  record["dtIgnore"] = flag_array(std::move(matches.ignored), thresholds.size(), cell.found.size());
}

// For each threshold: precision and scores by recall threshold, and the final recall.
nb::tuple sample_curves(const PackedArray<double, 1>& ranked,
                        const PackedArray<uint8_t, 2>& matched,
                        const PackedArray<uint8_t, 2>& ignored, size_t objects,
                        const std::vector<double>& recall_thresholds) {
  const size_t rows = matched.shape(0);
  const size_t count = ranked.size();
  if (matched.shape(1) != count || ignored.shape(0) != rows || ignored.shape(1) != count)
    detail::fail("in evalImgs, dtScores, dtMatches and dtIgnore differ in length");
  std::vector<double> precision, scores, recall;
  for (size_t row = 0; row < rows; ++row) {
    recall.push_back(detail::sample_curve({{ranked.data(), count},
                                           {matched.data() + row * count, count},
                                           {ignored.data() + row * count, count},
                                           objects},
                                          recall_thresholds, precision, scores));
  }
  const std::vector shape = {rows, recall_thresholds.size()};
  return nb::make_tuple(to_numpy(std::move(precision), shape), to_numpy(std::move(recall), {rows}),
                        to_numpy(std::move(scores), shape));
}

}  // namespace

void bind_compat_cells(nb::module_& module) {
  module.def("evaluate_cell", evaluate_cell, "record"_a, "objects"_a, "found"_a, "ious"_a.none(),
             "thresholds"_a, "low"_a, "high"_a, "cap"_a, "excused"_a);
  module.def("sample_curves", sample_curves);
  module.def("order_by_score",
             [](const std::vector<double>& scores) { return detail::order_by_score(scores); });
}

}  // namespace boresight::python
