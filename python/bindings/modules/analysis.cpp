#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "boresight/analysis/bootstrap.h"
#include "boresight/analysis/report_parts.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/image/picture_file.h"

namespace boresight::python {

namespace {

nb::object members_of(const auto& result) {
  ObjectWriter members;
  detail::write_members(members.begin_object(), result);
  return members.end_object().take();
}

}  // namespace

// Each result crosses as a dict, its JSON and its table. boresight._analysis gives them a type.
void bind_analysis(nb::module_& module) {
  module.def("compare", [](const Evaluator& a, const Evaluator& b, int resamples, double confidence,
                           uint64_t seed, const std::string& missing) {
    const Comparison result =
        (Unlocked(), compare(a, b, {resamples, confidence, seed, to_missing(missing)}));
    return std::tuple(members_of(result), result.to_json(), result.table());
  });
  module.def("intervals", [](const Evaluator& evaluator, int resamples, double confidence,
                             uint64_t seed, const std::string& missing) {
    const Intervals result =
        (Unlocked(), intervals(evaluator, {resamples, confidence, seed, to_missing(missing)}));
    return std::tuple(members_of(result), result.to_json(), result.table(), result.scores);
  });
  module.def(
      "resample",
      [](const Evaluator& evaluator, const std::vector<Id>& drawn, bool repeat) {
        const detail::Sample sample(evaluator, Missing::kEmpty);
        std::vector<uint32_t> weights;
        for (const Id& unit : sample.units()) weights.push_back(std::ranges::count(drawn, unit));
        const detail::Resampled scores =
            repeat ? sample.repeated(weights) : sample.weighted(weights);
        return std::pair(scores.metrics, scores.classes);
      },
      "evaluator"_a, "drawn"_a, "repeat"_a = false, ReleaseGil(),
      "The metrics and classes of one draw of images or videos, for checking the weights.");
  module.def(
      "report",
      [](const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
         const std::variant<std::filesystem::path, Detections>& results,
         const std::optional<std::filesystem::path>& out,
         const std::optional<std::filesystem::path>& images, int worst, int crops, bool link_images,
         const std::optional<std::variant<std::filesystem::path, Detections>>& against,
         const std::optional<SliceBy>& by, bool interval, int resamples, double confidence,
         uint64_t seed, int threads, const nb::dict& keywords) {
        const Settings settings = to_settings(keywords);
        const ReportOptions options{.images = images.value_or(""),
                                    .worst = worst,
                                    .threads = threads,
                                    .crops = crops,
                                    .link_images = link_images,
                                    .page = out.value_or(""),
                                    .against = against,
                                    .by = by,
                                    .interval = interval,
                                    .bootstrap = {resamples, confidence, seed}};
        nb::object members;
        Report made;
        {
          const Unlocked unlocked;
          if (out) {
            detail::InputGuard inputs;
            inputs.add_kind(detail::is_picture_file);
            for (const auto* path : {std::get_if<0>(&ground_truth), std::get_if<0>(&results),
                                     against ? std::get_if<0>(&*against) : nullptr,
                                     by && !by->attributes.empty() ? &by->attributes : nullptr}) {
              if (path != nullptr) inputs.add(*path);
            }
            detail::require_output_file(*out, inputs);
          }
          made = detail::with_report_parts(ground_truth, results, settings, options,
                                           [&](const detail::ReportParts& parts) {
                                             Report whole = report_of(parts, options);
                                             const Locked locked;
                                             members = members_of(parts);
                                             return whole;
                                           });
          if (out) detail::write_file(*out, made.html);
        }
        return std::tuple(std::move(members), std::move(made.json), std::move(made.table),
                          std::move(made.scores), std::move(made.html));
      });
}

}  // namespace boresight::python
