#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "boresight/check/layout.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/image/picture_file.h"

namespace boresight::python {

void bind_check(nb::module_& module) {
  module.def(
      "check",
      [](const std::vector<std::filesystem::path>& paths,
         const std::optional<std::filesystem::path>& out, int threads, nb::handle progress,
         const nb::dict& keywords) {
        detail::CheckOptions options{to_settings(keywords), threads};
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
          if (out) {
            detail::require_output_file(*out, inputs);
            detail::require_suffix(*out, "`out`", {".html", ".htm"});
          }
          result = detail::check_dataset(paths, options);
          if (out) detail::write_file(*out, result.html());
        }
        ObjectWriter values;
        write_check(values, result);
        return nb::make_tuple(values.take(), result.to_json(), result.table());
      },
      "paths"_a, "out"_a.none(), "threads"_a, "progress"_a.none(), "settings"_a);
}

}  // namespace boresight::python
