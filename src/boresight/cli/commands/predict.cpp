#include "boresight/infer/predict.h"

#include <cstdlib>

#include "boresight/cli/detecting.h"
#include "boresight/cli/extensions.h"
#include "boresight/cli/outputs.h"
#include "boresight/cli/progress_bar.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/formats/results.h"
#include "boresight/infer/backend_name.h"
#include "boresight/infer/providers.h"

namespace boresight::detail {
namespace {

PredictOptions predict_options_from(const Invocation& call) {
  PredictOptions options{.ground_truth = call.text("--gt"),
                         .scoring = scoring_settings_from(call),
                         .categories = categories_from(call),
                         .draw = call.text("--draw"),
                         .skip_unreadable = call.has("--skip-unreadable")};
  options.draw_min_score = call.number("--draw-min-score", options.draw_min_score);
  for (const char* flag : {"--fail-under", "--per-class"}) {
    if (call.has(flag) && !call.has("--gt")) fail("{} needs scores; give --gt as well", flag);
  }
  return options;
}

// So that a long run is not lost at its end, and no input with it.
void check_outputs(const Invocation& call) {
  for (const char* flag : {"--out", "--draw", "--widerface-out"}) {
    if (!call.has(flag)) continue;
    if (call.text(flag).empty()) fail("{} is empty; give a path", flag);
    if (flag != std::string_view("--out")) require_creatable(call.text(flag), true);
  }
  if (call.has("--out")) checked_output(call, "--out", {".json"}, {"--gt"});
  if (!call.has("--widerface-out")) return;
  if (!call.has("IMAGES")) fail("--widerface-out needs IMAGES, the folder that holds the events");
  const InputGuard inputs = inputs_of(call, "--widerface-out", {"--gt"});
  for (ImageFile file : list_images(call.text("IMAGES"), call.text("--draw"))) {
    if (!file.name.has_parent_path()) {
      fail("{}: --widerface-out needs IMAGES/EVENT/NAME.jpg; give the folder that holds the events",
           printable(file.path.native()));
    }
    inputs.check(call.text("--widerface-out") / file.name.replace_extension(".txt"));
  }
}

// Other launchers set some of its variables too, for jobs whose ranks run different commands.
int torchrun_number(const char* name, int fallback) {
  const char* const value = std::getenv(name);
  if (value == nullptr || std::getenv("TORCHELASTIC_RUN_ID") == nullptr) return fallback;
  return static_cast<int>(std::clamp(parse_number(value, name), 0.0, 1e6));
}

// Also gives this rank its own GPU.
std::shared_ptr<Communicator> join_torchrun(Invocation& call) {
  if (torchrun_number("WORLD_SIZE", 1) <= 1) return std::make_shared<Communicator>();
  if (!call.extensions.join_ranks)
    fail(
        "to share images between ranks, start the Python package: `torchrun -m boresight predict`");
  if (call.has("--provider")) {
    const std::string backend = backend_name(call.text("MODEL"), call.text("--backend"));
    call.given["--provider"] = {
        provider_for_rank(call.text("--provider"), backend, torchrun_number("LOCAL_RANK", 0))};
  }
  return call.extensions.join_ranks();
}

double frames_per_second(const Prediction& result) {
  return static_cast<double>(result.images - result.skipped.size()) / result.seconds;
}

std::string prediction_json(const Prediction& result, const Backend& backend, bool with_results) {
  JsonWriter json;
  json.begin_object();
  if (result.scores) {
    write_score_members(json, *result.scores);
  } else {
    json.key("notes").array(result.detections.notes());
  }
  json.key("images").value(result.images).key("skipped").array(result.skipped);
  json.key("detections").value(result.detections.size());
  json.key("fps").value(frames_per_second(result)).key("seconds").value(result.seconds);
  json.key("network_seconds").value(result.network_seconds);
  json.key("ranks").value(torchrun_number("WORLD_SIZE", 1));
  json.key("backend").value(backend.description());
  if (with_results) write_coco_results(json.key("results"), Table::of(result.detections));
  return json.end_object().take();
}

int print_prediction(const Invocation& call, const Prediction& result, const Backend& backend) {
  for (const std::string& error : result.skipped) call.err << "skipped: " << error << '\n';
  call.err << str("{} in {}{}: {:.1f} FPS, {:.0f}% of the time in {}\n",
                  counted(result.detections.size(), "detection"), counted(result.images, "image"),
                  result.skipped.empty() ? "" : str(" ({} skipped)", result.skipped.size()),
                  frames_per_second(result), 100 * result.network_seconds / result.seconds,
                  backend.description());
  const bool only_output = !call.has("--out") && !call.has("--gt") && !call.has("--draw") &&
                           !call.has("--widerface-out");
  const std::string json = call.json ? prediction_json(result, backend, only_output) : "";
  if (result.scores) return print_scores(call, *result.scores, json, result.scores->table);
  print_notes(call, result.detections.notes());
  if (call.json) {
    call.out << json << '\n';
  } else if (only_output) {
    call.out << coco_results_json(Table::of(result.detections));
  }
  return kExitDone;
}

int run_predict(const Invocation& given) {
  Invocation call = given;
  PredictOptions options = predict_options_from(call);
  const std::shared_ptr<Communicator> ranks = join_torchrun(call);
  options.communicator = ranks.get();
  const bool first = ranks->rank() == 0;
  if (first) check_outputs(call);
  const Detector detector(open_model(call, call.text("MODEL"), call.text("--backend")),
                          detector_settings_from(call), call.threads);
  if (first) call.err << "model: " << detector.description() << '\n';
  const Prediction result = [&] {
    ProgressBar bar(call.err, "images");
    if (first) options.progress = [&](size_t done, size_t total) { bar.update(done, total); };
    return predict(detector, call.text("IMAGES"), options);
  }();
  if (!first) return kExitDone;
  if (call.has("--out")) save_results(result.detections, call.text("--out"));
  if (call.has("--widerface-out")) save_widerface(result.detections, call.text("--widerface-out"));
  return print_prediction(call, result, *detector.backend());
}

}  // namespace

Command predict_command() {
  using P = Parameter;
  return {
      "predict", "Run a model on images",
      with_view_flags(with_detector_flags(with_output_flags(with_dataset_flags({
          {"MODEL", P::kRequired, "An .onnx, .mnn or .pt2 file"},
          {"IMAGES", P::kOptional, "A picture, or a folder of them. With --gt, by default its own"},
          {"-o,--out", P::kOptional, "Write COCO results here", "FILE"},
          {"--widerface-out", P::kOptional, "Write WIDER FACE's tree of predictions here", "DIR"},
          {"--gt", P::kOptional, "Run on this ground truth's images, and score", "DATASET"},
          {"--protocol", P::kOptional, "How to score, as for eval", "NAME"},
          {"--max-dets", P::kOptional, "The caps of the scores, as for eval", "N,N,..."},
          {"--draw", P::kOptional, "Write annotated pictures here", "DIR"},
          {"--draw-min-score", P::kOptional, "The least score to draw (default: 0.3)", "NUMBER"},
          {"--skip-unreadable", P::kFlag, "Count images that cannot be read, and go on"},
          {"--backend", P::kOptional, "By default, told from the suffix", "onnxruntime|mnn|torch"},
          {"--provider", P::kOptional, "Where it runs: cpu (default), cuda, ...", "NAME"},
      })))),
      run_predict};
}

}  // namespace boresight::detail
