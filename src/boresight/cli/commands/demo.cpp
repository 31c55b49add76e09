#include "boresight/analysis/report.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/image/codec.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

int run_demo(const Invocation& call) {
  constexpr size_t kImages = 200;
  const std::filesystem::path folder = call.text("--out", "boresight-demo");
  const SceneOptions options{.seed = static_cast<uint64_t>(call.integer("--seed", 0))};
  const Table truth = scene_truth(kImages, options);
  write_file(folder / "gt.json", coco_truth_json(truth));
  write_file(folder / "dt.json", coco_results_json(scene_detections(kImages, options)));
  write_file(folder / "dt-new.json", coco_results_json(scene_detections(kImages, options, 0.9)));
  call.err << str("Scoring {} generated scenes: gt.json and dt.json in {}\n", kImages,
                  printable(folder.native()));

  parallel_for(truth.images.size(), thread_count(call.threads), [&](size_t i, size_t) {
    Image picture({static_cast<int>(options.width), static_cast<int>(options.height)});
    picture.pixels = scene_pixels(truth.image_ids[i].integer() - 1, options);
    write_file(folder / "images" / truth.images[i].file_name, encode_png(picture));
  });
  const Report made = report(folder / "gt.json", folder / "dt.json", {},
                             {.images = folder / "images", .threads = call.threads, .crops = 300});
  write_file(folder / "report.html", made.html);
  const int status = print_scores(call, made.scores);
  call.out.flush();
  call.err << str("To see why, open {}\n", printable((folder / "report.html").native()));
  return status;
}

}  // namespace

Command demo_command() {
  return {"demo", "Write a generated sample, score it, and write its report",
          with_output_flags({{"-o,--out", Parameter::kOptional,
                              "Where to write it (default: boresight-demo)", "DIR"},
                             {"--seed", Parameter::kOptional, "Another sample", "N"}}),
          run_demo};
}

}  // namespace boresight::detail
