#include "boresight/quantize/quantize.h"

#include <algorithm>

#include "boresight/core/cpus.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/image/picture_file.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/predict.h"
#include "boresight/quantize/agreement.h"
#include "boresight/quantize/latency.h"
#include "boresight/quantize/reference.h"
#include "boresight/quantize/search.h"

namespace boresight::detail {
namespace {

// The search has no labels, so it aims at this much disagreement for each point of AP allowed.
constexpr double kDisagreementPerDrop = 4;
// Less than this is the noise of NMS, which only a model that is nearly all float avoids.
constexpr double kLeastAllowance = 0.004;
// A model with more weights gets the short search. Its size decides, and not the clock, so that the
// result is the same on every machine.
constexpr int64_t kLargeModelWeights = 8'000'000;
constexpr size_t kShortSearchImages = 24;
constexpr size_t kRoughImages = 8;

void check_options(const QuantizeOptions& options) {
  InputGuard inputs{options.model, options.ground_truth, options.calibrate};
  inputs.add_kind(is_picture_file);
  require_output_file(options.out, inputs);
  if (options.ground_truth.empty() && !options.images.empty())
    fail("scoring needs both images and their ground truth; give `gt` too");
  if (!(options.max_drop >= 0 && options.max_drop <= 1))
    fail("the largest drop is {}; give a fraction from 0 to 1, such as 0.01", options.max_drop);
  if (options.calibration_images < 1)
    fail("cannot calibrate on {} images; about 50 do well", options.calibration_images);
  if (!(options.time_limit > 0))
    fail("`time_limit` is {}; give a number of seconds above 0", options.time_limit);
}

class Quantization {
 public:
  Quantization(Quantizer& quantizer, const QuantizeOptions& options, const Target& target,
               Pace& pace)
      : quantizer_(quantizer),
        options_(options),
        pace_(pace),
        original_(quantizer.original()),
        float_detector_(original_, options.decoder, options.detector, options.threads) {
    report_.model = float_detector_.description();
    report_.target = target;
    report_.runtime = original_->description();
    report_.cpu = this_cpu();
    report_.threads = runtime_thread_count(options.threads);
    report_.max_drop = options.max_drop;
    report_.out = options.out;
    report_.before.bytes = quantizer.original_bytes();
  }

  QuantizeReport run() {
    pace_.say("model: " + report_.model);
    choose_images();
    run_float_model();
    calibrate();
    const std::vector<Candidate> candidates = search();
    const std::string file = confirm(candidates);
    describe(candidates[report_.chosen].recipe, file);
    if (report_.passed) write_file(options_.out, file);
    return report_;
  }

 private:
  [[nodiscard]] Detector detector(const std::shared_ptr<Backend>& backend) const {
    return Pipeline::on(float_detector_, backend);
  }
  [[nodiscard]] Scores score(const std::shared_ptr<Backend>& backend) const {
    const PredictOptions scoring{
        .ground_truth = options_.ground_truth,
        .scoring = options_.scoring,
        .categories = options_.categories,
        .progress = [&](size_t done, size_t total) { pace_.count(done, total); }};
    return *predict(detector(backend), options_.images, scoring).scores;
  }

  [[nodiscard]] double disagreement_of(const std::shared_ptr<Backend>& backend,
                                       size_t images = SIZE_MAX) const {
    images = std::min(images, images_.size());
    try {
      return disagreement(std::span(reference_).first(images),
                          detect_each(detector(backend), std::span(images_).first(images), pace_));
    } catch (const InvalidInput&) {
      return 1;  // The float model ran on the same images, so the recipe made its boxes infinite.
    }
  }

  // A recipe is timed, and often scored, straight after its trial, so the last one is kept.
  const std::shared_ptr<Backend>& load(const Int8Recipe& recipe) {
    if (recipe != last_.recipe) {
      last_ = {};  // A large model should not be in memory twice.
      last_.file = quantizer_.build(recipe);
      last_.backend = quantizer_.open(last_.file);
      last_.recipe = recipe;
    }
    return last_.backend;
  }

  [[nodiscard]] std::vector<std::filesystem::path> pictures_to_score() const {
    std::vector<std::filesystem::path> paths;
    if (options_.ground_truth.empty()) return paths;
    Settings reading;  // The other settings choose no pictures.
    if (options_.scoring.contains("split")) reading.emplace("split", options_.scoring.at("split"));
    const GroundTruth truth = GroundTruth::read(options_.ground_truth, reading, options_.threads);
    for (const ImageFile& file : find_all_pictures(Table::of(truth), options_.images)) {
      if (file.found) paths.push_back(file.path);
    }
    return paths;
  }

  void choose_images() {
    const size_t count = options_.calibration_images;
    CalibrationImages chosen =
        options_.calibration_stream
            ? take_calibration_images(options_.calibration_stream, count,
                                      Pipeline::of(float_detector_).config.input)
            : choose_calibration_images(options_.calibrate, count, pictures_to_score());
    images_ = std::move(chosen.images);
    report_.calibration_images = images_.size();
    report_.notes = std::move(chosen.notes);
    if (chosen.withheld > 0) {
      report_.warnings.push_back(str("{} to calibrate on passed over, being among those to score",
                                     counted(chosen.withheld, "image")));
    }
  }

  void run_float_model() {
    pace_.say(str("Running the float model on {}", counted(images_.size(), "image")));
    const auto recorder = std::make_shared<InputRecorder>(original_, 4 * images_.size());
    reference_ = detect_each(detector(recorder), images_, pace_);
    batches_ = std::move(recorder->batches);
    if (std::ranges::all_of(reference_, [](const Table& found) { return found.size() == 0; })) {
      fail(
          "{}: the float model finds nothing in {}, so there is nothing to agree with. "
          "Check the preset, and calibrate on images like those that the model will see",
          options_.calibration_stream ? "`calibrate`" : printable(options_.calibrate.string()),
          counted(images_.size(), "image"));
    }
    const double start = pace_.elapsed();
    if (!options_.ground_truth.empty()) {
      pace_.say("Scoring the float model");
      const Scores& scores = report_.before.scores.emplace(score(original_));
      if (scores.metrics[0].value.value_or(0) <= 0) {
        fail(
            "{}: the float model's {} is 0 or undefined, so no loss could show. "
            "Check the preset, and that the categories are the model's",
            printable(options_.ground_truth.string()), scores.metrics[0].name);
      }
      report_.notes.insert(report_.notes.end(), scores.notes.begin(), scores.notes.end());
      report_.warnings.insert(report_.warnings.end(), scores.warnings.begin(),
                              scores.warnings.end());
    }
    pace_.reserve(pace_.elapsed() - start + kTimingSeconds);
  }

  void calibrate() {
    pace_.say(str("Calibrating on {}", counted(images_.size(), "image")));
    choices_ = quantizer_.calibrate(batches_);
    if (choices_.layers.empty()) {
      fail("{}: no float convolution or matrix product can be quantized; is it int8 already?",
           options_.model.empty() ? "the module" : printable(options_.model.string()));
    }
  }

  double trial(const Int8Recipe& recipe, size_t images) {
    const double start = pace_.elapsed();
    const double found = disagreement_of(load(recipe), images);
    pace_.end_trial(
        start, str("{}, {} of {} in int8, disagreement {:.4f}{}", choices_.methods[recipe.method],
                   std::ranges::count(recipe.layers, Precision::kInt8),
                   counted(recipe.layers.size(), "layer"), found,
                   images < images_.size() ? str(" on {} images", images) : ""));
    return found;
  }

  Judges judges() {
    Judges all{.disagreement = [this](const Int8Recipe& r) { return trial(r, images_.size()); },
               .trials_left = [this] { return pace_.trials_left(); },
               .expect = [this](size_t trials) { pace_.expect(trials); },
               .will_be_scored = report_.before.scores.has_value()};
    int64_t weights = 0;
    for (const Layer& layer : choices_.layers) weights += layer.weights;
    if (weights > kLargeModelWeights) {
      images_.resize(std::min(images_.size(), kShortSearchImages));  // The ranges are known by now.
      all.rough_disagreement = [this](const Int8Recipe& r) { return trial(r, kRoughImages); };
    }
    if (options_.allow_slower) return all;
    all.slowdown = [this](const Int8Recipe& recipe) {
      const Latencies times = time_networks(*original_, *load(recipe), batches_[0]);
      pace_.say(str("It takes {:.0f}% of float's time", 100 * times.work_ratio));
      return times.work_ratio;
    };
    return all;
  }

  std::vector<Candidate> search() {
    const double allowance = std::max(kLeastAllowance, kDisagreementPerDrop * options_.max_drop);
    SearchResult result = search_recipes(choices_, judges(), allowance);
    report_.trials = pace_.trials();
    if (result.hurried) {
      report_.warnings.push_back(
          str("`time_limit` cut the search short after {}; more time may find a better recipe",
              counted(report_.trials, "trial")));
    }
    if (result.floor > allowance) {
      report_.warnings.push_back(
          str("replacing modules or converting the model changed its detections before any "
              "rounding: the disagreement is {:.4f}",
              result.floor));
    }
    Candidate& first = result.candidates[0];
    if (!first.disagreement) first.disagreement = disagreement_of(load(first.recipe));
    if (*first.disagreement > result.limit)
      report_.warnings.emplace_back("no recipe agreed with the float model as closely as wanted");
    for (const Candidate& candidate : result.candidates) {
      const std::vector<Precision>& layers = candidate.recipe.layers;
      const size_t floats = std::ranges::count(layers, Precision::kFloat);
      const size_t stored = std::ranges::count(layers, Precision::kInt8Weights);
      report_.candidates.push_back(
          {floats + choices_.always_float.size(), stored, candidate.disagreement});
    }
    return std::move(result.candidates);
  }

  // Returns the first candidate's file that is within the budget, or else the closest one's.
  std::string confirm(const std::vector<Candidate>& candidates) {
    if (!report_.before.scores) {
      report_.warnings.emplace_back(
          "the loss of accuracy was not measured; give ground truth as `gt` to check it");
      load(candidates[0].recipe);
      return last_.file;
    }
    std::string best;
    report_.passed = false;
    for (size_t i = 0; i < candidates.size() && !report_.passed; ++i) {
      if (i > 0 && !pace_.has_reserve()) {
        report_.warnings.push_back(str("`time_limit` left no time to score {}",
                                       counted(candidates.size() - i, "safer candidate")));
        break;
      }
      pace_.say(str("Scoring candidate {} of {}", i + 1, candidates.size()));
      const std::shared_ptr<Backend> backend = load(candidates[i].recipe);
      if (!candidates[i].disagreement)
        report_.candidates[i].disagreement = disagreement_of(backend);
      Scores scores = score(backend);
      const double drop =
          *report_.before.scores->metrics[0].value - scores.metrics[0].value.value_or(0);
      report_.candidates[i].drop = drop;
      if (i > 0 && drop >= *report_.candidates[report_.chosen].drop) continue;
      report_.chosen = i;
      report_.passed = drop <= options_.max_drop;
      report_.after.scores = std::move(scores);
      best = last_.file;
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
    const Latencies times = time_networks(
        *original_, recipe == last_.recipe ? *last_.backend : *quantizer_.open(file), batches_[0]);
    report_.before.latency_ms = times.first_ms;
    report_.after.latency_ms = times.second_ms;
    if (times.second_ms > times.first_ms) {
      report_.warnings.push_back(str("on this CPU the int8 model is {:.0f}% slower than float",
                                     100 * (times.second_ms / times.first_ms - 1)));
    }
    report_.seconds = pace_.elapsed();
    if (report_.seconds > options_.time_limit) {
      report_.warnings.push_back(
          str("it took {}, over `time_limit`: calibrating, two trials and scoring are never cut. "
              "Fewer images make them shorter",
              rough_duration(report_.seconds)));
    }
#ifndef __aarch64__
    if (report_.target.device == "arm")
      report_.warnings.emplace_back("this CPU is not an Arm; time the model on the device itself");
#endif
  }

  Quantizer& quantizer_;
  const QuantizeOptions& options_;
  Pace& pace_;
  std::shared_ptr<Backend> original_;
  Detector float_detector_;
  std::vector<Image> images_;
  std::vector<Table> reference_;       // What the float model finds in them.
  std::vector<NetworkBatch> batches_;  // Caught on their way in, so exactly as in inference.
  struct {
    Int8Recipe recipe;
    std::string file;
    std::shared_ptr<Backend> backend;
  } last_;
  Choices choices_;
  QuantizeReport report_;
};

}  // namespace

QuantizeReport quantize(const MakeQuantizer& make_quantizer, const QuantizeOptions& options) {
  const Target target = choose_target(options.target, options.model, options.out);
  check_options(options);
  Pace pace(options.progress, options.time_limit);
  return Quantization(*make_quantizer(target), options, target, pace).run();
}

}  // namespace boresight::detail
