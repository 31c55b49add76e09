#include "boresight/infer/predict.h"

#include <cstdlib>

#include "boresight/cli/detecting.h"
#include "boresight/cli/extensions.h"
#include "boresight/cli/outputs.h"
#include "boresight/cli/progress_bar.h"
#include "boresight/cli/results_stream.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/formats/results.h"
#include "boresight/infer/backend_name.h"
#include "boresight/infer/drawn_copies.h"
#include "boresight/infer/providers.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {
namespace {

PredictOptions predict_options_from(const Invocation& call) {
  PredictOptions options{.ground_truth = call.text("--gt"),
                         .scoring = scoring_settings_from(call),
                         .categories = categories_from(call),
                         .draw = call.text("--draw"),
                         .skip_unreadable = call.has("--skip-unreadable")};
  options.draw_min_score = call.number("--draw-min-score", options.draw_min_score);
  options.every = static_cast<int>(call.integer("--every", options.every, 1));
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
  }
  if (call.has("--draw"))
    require_creatable(call.text("--draw"), !is_drawn_video(call.text("--draw")));
  if (has_video_suffix(call.text("--out"))) {
    fail("{}: --out writes COCO results; for an annotated video, give this to --draw",
         printable(call.text("--out")));
  }
  if (call.has("--out")) checked_output(call, "--out", {".json"}, {"--gt"});
  if (!call.has("--widerface-out")) return;
  require_creatable(call.text("--widerface-out"), true);
  if (call.all("SOURCE").size() != 1)
    fail("--widerface-out needs one SOURCE, the folder that holds the events");
  const InputGuard inputs = inputs_of(call, "--widerface-out", {"--gt"});
  for (ImageFile file : list_images(call.text("SOURCE"), call.text("--draw"))) {
    if (!file.name.has_parent_path()) {
      fail("{}: --widerface-out needs SOURCE/EVENT/NAME.jpg; give the folder that holds the events",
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

// `json` is an open object.
std::string prediction_json(JsonWriter& json, const Prediction& result, size_t detections,
                            const Backend& backend) {
  if (result.scores) {
    write_score_members(json, *result.scores);
  } else {
    json.key("notes").array(result.detections.notes());
  }
  json.key("images").value(result.images).key("frames").value(result.frames);
  json.key("skipped").array(result.skipped).key("detections").value(detections);
  json.key("fps").value(frames_per_second(result)).key("seconds").value(result.seconds);
  json.key("network_seconds").value(result.network_seconds);
  json.key("ranks").value(torchrun_number("WORLD_SIZE", 1));
  json.key("backend").value(backend.description());
  return json.end_object().take();
}

void print_summary(const Invocation& call, const Prediction& result, size_t detections,
                   const Backend& backend) {
  for (const std::string& error : result.skipped) call.err << "skipped: " << error << '\n';
  call.err << str("{} in {}{}: {:.1f} FPS, {:.0f}% of the time in {}\n",
                  counted(detections, "detection"),
                  counted(result.images, result.frames == result.images ? "frame" : "image"),
                  result.skipped.empty() ? "" : str(" ({} skipped)", result.skipped.size()),
                  frames_per_second(result), 100 * result.network_seconds / result.seconds,
                  backend.description());
}

Prediction predict_sources(const Invocation& call, const Detector& detector,
                           PredictOptions options) {
  ProgressBar bar(call.err, "images");
  if (options.communicator->rank() == 0)
    options.progress = [&](size_t done, size_t total) { bar.update(done, total); };
  const std::vector<std::string> given = call.all("SOURCE");
  return predict(detector, std::vector<std::filesystem::path>(given.begin(), given.end()), options);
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

  const bool keeps = call.has("--gt") || call.has("--widerface-out");
  const bool prints = !keeps && !call.has("--out") && !call.has("--draw");
  JsonWriter json;
  if (call.json) json.begin_object();
  std::optional<ResultsStream> results;
  if (first && call.has("--out")) results.emplace(call.text("--out"));
  if (first && prints) results.emplace(call.out, call.json ? json.key("results").take() : "");
  size_t detections = 0;
  const auto take = [&](const Detections& found) {
    detections += found.size();
    if (results) results->add(found);
  };
  if (!keeps) options.on_image = take;
  const Prediction result = predict_sources(call, detector, options);
  if (!first) return kExitDone;
  take(result.detections);
  if (results) results->finish(prints && call.json ? "" : "\n");
  if (prints) json.raw("");  // The results stand here.
  if (call.has("--widerface-out")) save_widerface(result.detections, call.text("--widerface-out"));

  const Backend& backend = *detector.backend();
  print_summary(call, result, detections, backend);
  const std::string report = call.json ? prediction_json(json, result, detections, backend) : "";
  if (result.scores) return print_scores(call, *result.scores, report, result.scores->table);
  print_notes(call, result.detections.notes());
  if (call.json) call.out << report << '\n';
  return kExitDone;
}

}  // namespace

Command predict_command() {
  using P = Parameter;
  return {
      "predict", "Run a model on images and videos",
      with_view_flags(with_detector_flags(with_output_flags(with_dataset_flags({
          {"MODEL", P::kRequired, "An .onnx, .mnn or .pt2 file"},
          {"SOURCE", P::kRepeated, "Images, videos and folders. With --gt, by default its own"},
          {"-o,--out", P::kOptional, "Write COCO results here", "FILE"},
          {"--widerface-out", P::kOptional, "Write WIDER FACE's tree of predictions here", "DIR"},
          {"--gt", P::kOptional, "Run on this ground truth's images, and score", "DATASET"},
          {"--protocol", P::kOptional, "How to score, as for eval", "NAME"},
          {"--max-dets", P::kOptional, "The caps of the scores, as for eval", "N,N,..."},
          {"--draw", P::kOptional, "Write annotated copies here, or one video's to an .mp4", "DIR"},
          {"--draw-min-score", P::kOptional, "The least score to draw (default: 0.3)", "NUMBER"},
          {"--every", P::kOptional, "Run every Nth frame of each video (default: 1)", "N"},
          {"--skip-unreadable", P::kFlag, "Count images that cannot be read, and go on"},
          {"--backend", P::kOptional, "By default, told from the suffix", "onnxruntime|mnn|torch"},
          {"--provider", P::kOptional, "Where it runs: cpu (default), cuda, ...", "NAME"},
      })))),
      run_predict};
}

}  // namespace boresight::detail
