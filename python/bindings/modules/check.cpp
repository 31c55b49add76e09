#include <nanobind/stl/variant.h>

#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "boresight/check/layout.h"
#include "boresight/check/suspects.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/image/picture_file.h"

namespace boresight::python {

void bind_check(nb::module_& module) {
  module.def(
      "check",
      [](const std::vector<std::filesystem::path>& paths,
         const std::optional<std::filesystem::path>& out,
         const std::optional<detail::ResultSource>& results,
         const std::optional<std::filesystem::path>& suspects, int threads, nb::handle progress,
         const nb::dict& keywords) {
        detail::CheckOptions options{to_settings(keywords), threads, {}, results};
        if (!progress.is_none()) {
          options.progress = [progress](size_t done, size_t total) {
            const Locked locked;
            progress(done, total);
          };
        }
        detail::DatasetCheck result;
        {
          const Unlocked unlocked;
          detail::InputGuard inputs;
          inputs.add_kind(detail::is_picture_file);
          for (const std::filesystem::path& path : paths) inputs.add(path);
          if (results && results->index() == 0) inputs.add(std::get<0>(*results));
          if (suspects) {
            if (!results) detail::fail("`suspects` needs a model's results; give `results` too");
            detail::require_output_file(*suspects, inputs);
            detail::require_suffix(*suspects, "`suspects`", {".csv"});
          }
          if (out) {
            detail::require_output_file(*out, inputs);
            detail::require_suffix(*out, "`out`", {".html", ".htm"});
          }
          result = detail::check_dataset(paths, options);
          if (out) detail::write_file(*out, result.html());
          if (suspects) detail::write_file(*suspects, result.suspects_csv());
        }
        ObjectWriter values;
        write_check(values, result);
        return nb::make_tuple(values.take(), result.to_json(), result.table());
      },
      "paths"_a, "out"_a.none(), "results"_a.none(), "suspects"_a.none(), "threads"_a,
      "progress"_a.none(), "settings"_a);
  module.def(
      "label_evidence",
      [](const GroundTruth& truth, const Detections& results) {
        ObjectWriter rows;
        rows.begin_array();
        for (const auto& [suspect, evidence] :
             detail::label_evidence(detail::Table::of(truth), results)) {
          detail::write_suspect(rows.begin_array(), suspect);
          rows.array(evidence.values).end_array();
        }
        return rows.end_array().take();
      },
      "Each possible suspect with the numbers that its score weighs, for fitting the weights.");
}

}  // namespace boresight::python
