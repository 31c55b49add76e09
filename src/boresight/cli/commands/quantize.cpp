#include "boresight/quantize/quantize.h"

#include "boresight/cli/detecting.h"
#include "boresight/cli/extensions.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/error.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

int run_quantize(const Invocation& call) {
  QuantizeOptions options{.model = call.text("MODEL"),
                          .out = call.output("--out", {".onnx", ".mnn"}),
                          .target = {call.text("--backend"), call.text("--device")},
                          .detector = detector_settings_from(call),
                          .calibrate = call.text("--calibrate"),
                          .images = call.text("--images"),
                          .ground_truth = call.text("--gt"),
                          .categories = categories_from(call),
                          .allow_slower = call.has("--allow-slower"),
                          .threads = call.threads,
                          .progress = [&](const std::string& step) { call.err << step << '\n'; },
                          .scoring = scoring_settings_from(call)};
  options.calibration_images = call.integer("--calibration-images", options.calibration_images, 1);
  options.max_drop = call.number("--max-drop", options.max_drop);
  options.time_limit = call.number("--time-limit", options.time_limit);
  if (options.model.empty()) fail("MODEL is empty; name an .onnx or .mnn file");

  const auto make = [&](const Target& target) {
    if (!call.extensions.make_quantizer) {
      throw Error(
          str("the {0} quantizer runs through Python. Use the `boresight` command of the Python "
              "package, installed with its [{0}] extra",
              target.backend));
    }
    return call.extensions.make_quantizer(target.backend, options.model, call.threads);
  };
  const QuantizeReport report = quantize(make, options);
  print_notes(call, report.notes);
  print_warnings(call, report.warnings);
  call.out << (call.json ? report.to_json() + '\n' : report.table());
  if (report.passed) return kExitDone;
  call.err << "failed: " << report.failure() << '\n';
  return kExitGateMissed;
}

}  // namespace

Command quantize_command() {
  using P = Parameter;
  return {
      "quantize", "Turn a detector into int8 without losing its accuracy",
      with_view_flags(with_detector_flags(with_dataset_flags({
          {"MODEL", P::kRequired, "A float .onnx or .mnn file"},
          {"-o,--out", P::kRequired, "The int8 file to write", "FILE"},
          {"--calibrate", P::kRequired,
           "Images or a video like those in use, or a data.yaml for its train split", "PATH"},
          {"--calibration-images", P::kOptional, "How many of them to use (default: 50)", "N"},
          {"--gt", P::kOptional, "The ground truth of other images, to score the result on",
           "DATASET"},
          {"--images", P::kOptional, "Their folder, if its layout does not tell", "DIR"},
          {"--max-drop", P::kOptional, "The most AP to lose (default: 0.01)", "NUMBER"},
          {"--time-limit", P::kOptional, "Cut the search short, to finish in this time", "SECONDS"},
          {"--backend", P::kOptional, "By default, told from the suffixes", "onnxruntime|mnn"},
          {"--device", P::kOptional, "cpu for onnxruntime, arm for mnn", "cpu|arm"},
          {"--allow-slower", P::kFlag, "Keep layers in int8 that this CPU runs faster in float"},
      }))),
      run_quantize};
}

}  // namespace boresight::detail
