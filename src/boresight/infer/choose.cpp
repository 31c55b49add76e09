#include "boresight/infer/choose.h"

#include <algorithm>

#include "boresight/infer/decoder_head.h"
#include "boresight/infer/model_inputs.h"
#include "boresight/infer/presets.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

// A model that takes [3, height, width] has a batch of one.
std::vector<int64_t> batched_shape(const Backend& backend) {
  std::vector<int64_t> shape = backend.input_shape();
  if (shape.size() == 3 && (shape[0] == 3 || shape[0] < 0)) shape.insert(shape.begin(), 1);
  return shape;
}

std::string show_setting(const std::string& name, const Setting& setting) {
  if (const auto* text = std::get_if<std::string>(&setting.value))
    return str("`{}=\"{}\"`", name, *text);
  if (const auto* number = std::get_if<double>(&setting.value))
    return str("`{}={}`", name, *number);
  return str("`{}=True`", name);
}

class Chooser {
 public:
  Chooser(Backend& backend, const Settings& given)
      : backend_(backend),
        given_(given),
        inputs_(backend.declared_inputs()),
        shape_(batched_shape(backend)),
        named_(given.contains("preset") ? &preset_named(given) : nullptr),
        facts_(read_metadata(backend.metadata())) {}

  DetectorConfig with_head() {
    if (facts_.from_config && !config_is_its_own()) facts_ = {};
    if (!facts_.other_task.empty()) {
      fail(
          "the model's metadata says that its task is {}, but only detect, segment, pose and obb "
          "can be run; use a model of one of those",
          quote(facts_.other_task));
    }
    if (named_ != nullptr && !facts_.preset.empty() && named_->preset != facts_.preset) {
      fail("`preset` is {}, but {} says that the model is {}; leave `preset` out", named_->preset,
           facts_.origin, printable(facts_.preset));
    }
    const std::string reason = named_ != nullptr       ? "as asked"
                               : facts_.preset.empty() ? "from its outputs"
                                                       : "from " + facts_.origin;
    const Settings stored = {{"preset", facts_.preset}};
    const HeadSpec& spec = named_ != nullptr       ? *named_
                           : facts_.preset.empty() ? recognized()
                                                   : preset_named(stored);
    if (spec.survey && !facts_.complete) spec.survey(probe(), facts_);
    if (!spec.shape.empty()) facts_.shape = spec.shape;
    facts_.labels_are_ids |= spec.labels_are_ids;
    const bool as_released = named_ != nullptr && spec.released;
    if (as_released) facts_.settings.erase("fit");

    DetectorConfig config = config_for(spec.preset, {});
    config.description =
        str("{}, {}; {}{}", spec.preset, reason,
            facts_.classes > 0 ? counted(facts_.classes, "class", "classes") + "; " : "",
            config.description);
    std::vector<std::string> changes;
    for (const auto& [name, value] : spec.validation) {
      if (!given_.contains(name)) changes.push_back(show_setting(name, value));
    }
    if (as_released || changes.empty()) return config;
    config.validation = std::make_shared<DetectorConfig>(config_for(spec.preset, spec.validation));
    config.validation_note =
        str("The model runs as its family is validated, with {}.", joined(changes));
    return config;
  }

  DetectorConfig with_decoder(std::shared_ptr<const Decoder> decoder) {
    const std::string preset = named_ != nullptr       ? named_->preset
                               : facts_.preset.empty() ? "yolov8"
                                                       : facts_.preset;
    if (preset != facts_.preset) facts_.settings.clear();
    facts_ = {.settings = facts_.settings, .names = facts_.names};
    DetectorConfig config = config_for(preset, {});
    Settings all = given_;
    all.emplace("preset", preset);
    config.head = make_decoder_head(std::move(decoder), SettingReader{with_preset(all)});
    config.description =
        str("your decoder, with the settings of {}; {}", preset, config.description);
    return config;
  }

 private:
  [[nodiscard]] DetectorConfig config_for(const std::string& preset, Settings implied) const {
    implied.emplace("preset", preset);
    implied.insert(facts_.settings.begin(), facts_.settings.end());
    DetectorConfig config = make_config(given_, shape_, implied);
    config.model = facts_;
    return config;
  }

  // A folder may hold several models and one config.
  bool config_is_its_own() {
    if (std::ranges::count(inputs_, "pixel_values", &TensorInfo::name) > 0) return true;
    if (facts_.preset.empty() || (named_ != nullptr && named_->released)) return false;
    return preset_named({{"preset", facts_.preset}}).recognize(probe()) != Resemblance::kNone;
  }

  const Probe& probe() {
    if (!outputs_.empty()) return probe_;
    // Any preset serves to settle the input's size.
    const InputConfig input =
        make_config(given_, shape_, {{"preset", "yolox"}, {"size", 640}}).input;
    const auto [width, height] = input.size;
    const Tensor blank = Tensor::from("", {static_cast<int64_t>(input.batch), 3, height, width},
                                      std::vector<float>(input.batch * 3 * input.size.area()));
    const std::vector<View> views(input.batch, View{.input = input.size});
    outputs_ = as_floats(backend_.run_inputs(ModelInputs(inputs_, nullptr, "").make(blank, views)));
    probe_ = {{outputs_, input.batch, 0, input.size}, inputs_};
    return probe_;
  }

  const HeadSpec& recognized() {
    std::vector<std::string> possible;
    for (const HeadSpec& spec : all_heads()) {
      const Resemblance resemblance = spec.recognize(probe());
      if (resemblance == Resemblance::kCertain) return spec;
      if (resemblance == Resemblance::kPossible) possible.push_back(spec.preset);
    }
    const std::string start =
        str("the model does not say what it is, and gives {}", show_tensors(outputs_));
    if (!possible.empty())
      fail("{}, which does not settle it. Name its `preset`: {}", start, joined(possible, " or "));
    fail(
        "{}, which no preset reads by default. Name a `preset` with its settings, or give Detector "
        "a decoder of your own",
        start);
  }

  Backend& backend_;
  const Settings& given_;
  std::vector<TensorInfo> inputs_;
  std::vector<int64_t> shape_;
  const HeadSpec* named_;
  ModelFacts facts_;
  std::vector<Tensor> outputs_;
  Probe probe_;
};

}  // namespace

DetectorConfig configure(Backend& backend, const Settings& given,
                         std::shared_ptr<const Decoder> decoder) {
  Chooser chooser(backend, given);
  return decoder ? chooser.with_decoder(std::move(decoder)) : chooser.with_head();
}

}  // namespace boresight::detail
