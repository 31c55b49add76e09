#include "boresight/quantize/quantize.h"

#include <algorithm>

#include "boresight/core/cpus.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/image/picture_file.h"
#include "boresight/infer/predict.h"
#include "boresight/quantize/calibration.h"
#include "boresight/quantize/latency.h"
#include "boresight/quantize/search.h"

namespace boresight::detail {
namespace {

// The search has no labels, so it aims at this much disagreement for each point of AP allowed.
constexpr double kDisagreementPerDrop = 4;
// Less than this is the noise of NMS, which only a model that is nearly all float avoids.
constexpr double kLeastAllowance = 0.004;

void check_options(const QuantizeOptions& options) {
  InputGuard inputs{options.model, options.ground_truth};
  inputs.add_kind(is_picture_file);
  require_output_file(options.out, inputs);
  if (options.ground_truth.empty() && !options.images.empty())
    fail("scoring needs both images and their ground truth; give `gt` too");
  if (!(options.max_drop >= 0 && options.max_drop <= 1))
    fail("the largest drop is {}; give a fraction from 0 to 1, such as 0.01", options.max_drop);
  if (options.calibration_images < 1)
    fail("cannot calibrate on {} images; about 50 do well", options.calibration_images);
}

class Quantization {
 public:
  Quantization(Quantizer& quantizer, const QuantizeOptions& options, const Target& target)
      : quantizer_(quantizer), options_(options), original_(quantizer.original()) {
    const std::vector<TensorInfo> inputs = original_->declared_inputs();
    if (inputs.size() != 1 || inputs[0].type != TensorType::kFloat32) {
      fail("{}: only a model with one float32 input can be quantized; export it so",
           printable(options.model.string()));
    }
    report_.target = target;
    report_.runtime = original_->description();
    report_.cpu = this_cpu();
    report_.threads = runtime_thread_count(options.threads);
    report_.max_drop = options.max_drop;
    report_.out = options.out;
    report_.before.bytes = quantizer.original_bytes();
  }

  QuantizeReport run() {
    calibrate();
    const std::vector<Candidate> candidates = search();
    const std::string file = confirm(candidates);
    describe(candidates[report_.chosen].recipe, file);
    if (report_.passed) write_file(options_.out, file);
    return report_;
  }

 private:
  void say(const std::string& step) const {
    if (options_.progress) options_.progress(step);
  }
  [[nodiscard]] Detector detector(const std::shared_ptr<Backend>& backend) const {
    return {backend, options_.detector, options_.threads};
  }
  [[nodiscard]] Scores score(const std::shared_ptr<Backend>& backend) const {
    const PredictOptions scoring{.ground_truth = options_.ground_truth,
                                 .scoring = options_.scoring,
                                 .categories = options_.categories};
    return *predict(detector(backend), options_.images, scoring).scores;
  }

  [[nodiscard]] double disagreement_of(const std::shared_ptr<Backend>& backend) const {
    try {
      return disagreement(reference_.detections, detector(backend).detect(views_));
    } catch (const InvalidInput&) {
      return 1;  // The float model ran on the same images, so the recipe made its boxes infinite.
    }
  }

  [[nodiscard]] std::vector<std::filesystem::path> pictures_to_score() const {
    std::vector<std::filesystem::path> paths;
    if (options_.ground_truth.empty()) return paths;
    Settings reading = options_.scoring;
    reading.erase("names");  // They are the model's, and choose no pictures.
    const GroundTruth truth = GroundTruth::read(options_.ground_truth, reading, options_.threads);
    for (const ImageFile& file : find_all_pictures(Table::of(truth), options_.images)) {
      if (file.found) paths.push_back(file.path);
    }
    return paths;
  }

  void calibrate() {
    chosen_ = choose_calibration_images(options_.calibrate, options_.calibration_images,
                                        pictures_to_score());
    for (const Image& image : chosen_.images) views_.push_back(image.view());
    report_.calibration_images = views_.size();
    if (chosen_.withheld > 0) {
      report_.warnings.push_back(str("{} to calibrate on passed over, being among those to score",
                                     counted(chosen_.withheld, "image")));
    }

    reference_ = run_reference(original_, views_, options_.detector, options_.threads);
    if (std::ranges::all_of(reference_.detections, &std::vector<Detection>::empty)) {
      fail(
          "{}: the float model finds nothing in {}, so there is nothing to agree with. "
          "Check the preset, and calibrate on images like those that the model will see",
          printable(options_.calibrate.string()), counted(views_.size(), "image"));
    }
    if (!options_.ground_truth.empty()) {
      say("Scoring the float model");
      const Scores& scores = report_.before.scores.emplace(score(original_));
      if (scores.metrics[0].value.value_or(0) <= 0) {
        fail(
            "{}: the float model's {} is 0 or undefined, so no loss could show. "
            "Check the preset, and that the categories are the model's",
            printable(options_.ground_truth.string()), scores.metrics[0].name);
      }
      report_.warnings.insert(report_.warnings.end(), scores.warnings.begin(),
                              scores.warnings.end());
    }

    say(str("Calibrating on {}", counted(views_.size(), "image")));
    choices_ = quantizer_.calibrate(reference_.batches);
    if (choices_.layers.empty()) {
      fail("{}: no float convolution or matrix product can be quantized; is it int8 already?",
           options_.model.empty() ? "the module" : printable(options_.model.string()));
    }
  }

  std::vector<Candidate> search() {
    // A recipe is timed straight after its trial, so keeping the last one saves a build.
    Int8Recipe last;
    std::shared_ptr<Backend> loaded;
    const auto load = [&](const Int8Recipe& recipe) {
      if (recipe != last) loaded = quantizer_.open(quantizer_.build(recipe));
      last = recipe;
      return loaded;
    };
    Judges judges;
    judges.disagreement = [&](const Int8Recipe& recipe) {
      const double found = disagreement_of(load(recipe));
      say(str("Trial {}: {}, {} of {} in int8, disagreement {:.4f}", ++report_.trials,
              choices_.methods[recipe.method], std::ranges::count(recipe.layers, Precision::kInt8),
              counted(recipe.layers.size(), "layer"), found));
      return found;
    };
    if (!options_.allow_slower) {
      judges.slowdown = [&](const Int8Recipe& recipe) {
        const Latencies times = time_networks(*original_, *load(recipe), reference_.batches[0]);
        say(str("It takes {:.0f}% of float's time", 100 * times.work_ratio));
        return times.work_ratio;
      };
    }

    const double allowance = std::max(kLeastAllowance, kDisagreementPerDrop * options_.max_drop);
    SearchResult result = search_recipes(choices_, judges, allowance);
    if (result.floor > allowance) {
      report_.warnings.push_back(
          str("replacing modules or converting the model changed its detections before any "
              "rounding: the disagreement is {:.4f}",
              result.floor));
    }
    if (result.candidates[0].disagreement > result.floor + allowance)
      report_.warnings.emplace_back("no recipe agreed with the float model as closely as wanted");
    for (const Candidate& candidate : result.candidates) {
      const size_t floats = std::ranges::count(candidate.recipe.layers, Precision::kFloat);
      report_.candidates.push_back(
          {floats + choices_.always_float.size(), candidate.disagreement, std::nullopt});
    }
    return std::move(result.candidates);
  }

  // Returns the first candidate's file that is within the budget, or else the closest one's.
  std::string confirm(const std::vector<Candidate>& candidates) {
    if (!report_.before.scores) {
      report_.warnings.emplace_back(
          "the loss of accuracy was not measured; give ground truth as `gt` to check it");
      return quantizer_.build(candidates[0].recipe);
    }
    std::string best;
    report_.passed = false;
    for (size_t i = 0; i < candidates.size() && !report_.passed; ++i) {
      say(str("Scoring candidate {} of {}", i + 1, candidates.size()));
      std::string file = quantizer_.build(candidates[i].recipe);
      Scores scores = score(quantizer_.open(file));
      const double drop =
          *report_.before.scores->metrics[0].value - scores.metrics[0].value.value_or(0);
      report_.candidates[i].drop = drop;
      if (i > 0 && drop >= *report_.candidates[report_.chosen].drop) continue;
      report_.chosen = i;
      report_.passed = drop <= options_.max_drop;
      report_.after.scores = std::move(scores);
      best = std::move(file);
    }
    return best;
  }

  void describe(const Int8Recipe& recipe, const std::string& file) {
    report_.method = choices_.methods[recipe.method];
    report_.layers = recipe.layers.size() + choices_.always_float.size();
    for (size_t i = 0; i < recipe.layers.size(); ++i) {
      const std::string& name = choices_.layers[i].name;
      if (recipe.layers[i] == Precision::kFloat) report_.float_layers.push_back(name);
      if (recipe.layers[i] == Precision::kInt8Weights) report_.weight_only_layers.push_back(name);
    }
    for (const std::string& name : choices_.always_float) report_.float_layers.push_back(name);
    report_.after.bytes = file.size();
    const Latencies times =
        time_networks(*original_, *quantizer_.open(file), reference_.batches[0]);
    report_.before.latency_ms = times.first_ms;
    report_.after.latency_ms = times.second_ms;
    if (times.second_ms > times.first_ms) {
      report_.warnings.push_back(str("on this CPU the int8 model is {:.0f}% slower than float",
                                     100 * (times.second_ms / times.first_ms - 1)));
    }
#ifndef __aarch64__
    if (report_.target.device == "arm")
      report_.warnings.emplace_back("this CPU is not an Arm; time the model on the device itself");
#endif
  }

  Quantizer& quantizer_;
  const QuantizeOptions& options_;
  std::shared_ptr<Backend> original_;
  CalibrationImages chosen_;
  std::vector<ImageView> views_;
  Reference reference_;
  Choices choices_;
  QuantizeReport report_;
};

}  // namespace

QuantizeReport quantize(const MakeQuantizer& make_quantizer, const QuantizeOptions& options) {
  const Target target = choose_target(options.target, options.model, options.out);
  check_options(options);
  return Quantization(*make_quantizer(target), options, target).run();
}

}  // namespace boresight::detail
