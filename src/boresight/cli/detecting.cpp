#include "boresight/cli/detecting.h"

#include "boresight/cli/extensions.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/error.h"
#include "boresight/infer/backend_name.h"
#include "boresight/infer/presets.h"

namespace boresight::detail {

std::vector<Parameter> with_detector_flags(std::vector<Parameter> parameters) {
  return with_flags_for(model_setting_specs(), std::move(parameters));
}

std::vector<Parameter> with_view_flags(std::vector<Parameter> parameters) {
  return with_flags_for(view_setting_specs(), std::move(parameters));
}

Settings detector_settings_from(const Invocation& call) {
  Settings settings = settings_from(call, model_setting_specs());
  settings.merge(settings_from(call, view_setting_specs()));
  return settings;
}

std::shared_ptr<Backend> open_model(const Invocation& call, const std::filesystem::path& model,
                                    const std::string& backend) {
  const std::string name = backend_name(model, backend);
  const BackendOptions options{call.text("--provider", "cpu"), call.threads};
  if (call.extensions.open_backend) return call.extensions.open_backend(name, model, options);
  if (name == "onnxruntime") return open_onnxruntime(model, options);
  throw Error(
      str("{}: the {} backend runs through Python. Use the `boresight` command that comes "
          "with `pip install \"boresight[{}]\"`",
          printable(model.native()), name, name));
}

}  // namespace boresight::detail
