#include "boresight/cli/detecting.h"

#include "boresight/cli/extensions.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/error.h"
#include "boresight/dataset/class_names.h"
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

std::vector<Category> categories_from(const Invocation& call) {
  std::vector<Category> categories;
  if (call.has("--category-ids")) {
    for (const std::string& id : split(call.text("--category-ids"), ',')) {
      const bool number = id.size() > (id.starts_with('-') ? 1 : 0) &&
                          id.find_first_not_of("0123456789", id[0] == '-' ? 1 : 0) == id.npos;
      categories.push_back({number ? Id::from_number(id) : Id(id)});
    }
  }
  if (categories.empty() || !call.has("--names")) return categories;
  const std::map<int64_t, std::string> names = read_class_names(call.text("--names")).names;
  if (names.size() != categories.size())
    fail("--names has {} for {}", counted(names.size(), "name"), counted(categories.size(), "id"));
  for (size_t index = 0; const auto& entry : names) categories[index++].name = entry.second;
  return categories;
}

std::vector<Parameter> with_dataset_flags(std::vector<Parameter> parameters) {
  using P = Parameter;
  parameters.insert(
      parameters.end(),
      {{"--split", P::kOptional, "Which split of --gt to use (default: val)", "NAME"},
       {"--names", P::kOptional,
        "The model's classes: a data.yaml, a file of names, or a list such as cat,dog", "NAMES"},
       {"--category-ids", P::kOptional, "The id of each of the model's classes", "ID,ID,..."},
       {"--iou-type", P::kOptional,
        "What to score (default: the model's own shapes, where --gt has them)",
        "bbox|segm|keypoints|obb"},
       {"--keypoint-sigmas", P::kOptional, "One for each keypoint (default: COCO's 17)",
        "N,N,..."}});
  return parameters;
}

Settings scoring_settings_from(const Invocation& call) {
  Settings settings;
  for (const char* name :
       {"protocol", "max_dets", "split", "names", "iou_type", "keypoint_sigmas"}) {
    if (call.has(flag_of(name))) settings.emplace(name, call.text(flag_of(name)));
  }
  return settings;
}

std::shared_ptr<Backend> open_model(const Invocation& call, const std::filesystem::path& model,
                                    const std::string& backend) {
  const std::string name = backend_name(model, backend);
  const BackendOptions options{call.text("--provider", "cpu"), call.threads};
  if (call.extensions.open_backend) return call.extensions.open_backend(name, model, options);
  if (name == "onnxruntime") return open_onnxruntime(model, options);
  throw Error(
      str("{}: the {} backend runs through Python. Use the `boresight` command of the Python "
          "package, installed with its [{}] extra",
          printable(model.native()), name, name));
}

}  // namespace boresight::detail
