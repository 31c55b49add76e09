#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluator.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

int run_demo(const Invocation& call) {
  constexpr size_t kImages = 200;
  const std::filesystem::path folder = call.text("--out", "boresight-demo");
  const SceneOptions options{.seed = static_cast<uint64_t>(call.integer("--seed", 0))};
  write_file(folder / "gt.json", coco_truth_json(scene_truth(kImages, options)));
  write_file(folder / "dt.json", coco_results_json(scene_detections(kImages, options)));
  call.err << str("Scoring {} generated scenes: gt.json and dt.json in {}\n", kImages,
                  printable(folder.native()));
  return print_scores(call, evaluate(folder / "gt.json", folder / "dt.json", {}, call.threads));
}

}  // namespace

Command demo_command() {
  return {"demo", "Write a generated sample and score it",
          with_output_flags({{"-o,--out", Parameter::kOptional,
                              "Where to write it (default: boresight-demo)", "DIR"},
                             {"--seed", Parameter::kOptional, "Another sample", "N"}}),
          run_demo};
}

}  // namespace boresight::detail
