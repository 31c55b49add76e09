// Run and Evaluator with no Python and no framework. The model is four numbers that correct a
// biased detector's boxes, and plain gradient descent learns them.
//
//   train_boxes FOLDER      Stop it with Ctrl-C and start it again: it carries on.
#include <boresight/eval/evaluator.h>
#include <boresight/train/run.h>
#include <boresight/train/schedule.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <exception>

namespace {

using Box = std::array<double, 4>;
constexpr int kImages = 100;

Box true_box(int64_t image) {
  const auto x = static_cast<double>(image % 10 * 20);
  return {x, 30, x + 40 + static_cast<double>(image % 7), 90};
}

Box predict(const Box& weights, int64_t image) {
  constexpr Box kBias = {9, -12, 14, 8};
  Box box = true_box(image);
  for (size_t i = 0; i < box.size(); ++i) box[i] += kBias[i] + weights[i];
  return box;
}

double train_step(Box& weights, int64_t image, double rate) {
  const Box found = predict(weights, image);
  double loss = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const double error = found[i] - true_box(image)[i];
    loss += error * error;
    weights[i] -= rate * 2 * error;
  }
  return loss;
}

const std::array<boresight::Id, 1> kCategory = {1};

void evaluate(boresight::Run& run, boresight::Evaluator& evaluator, const Box& weights) {
  evaluator.reset();
  run.begin_evaluation(kImages);
  for (int image = 0; image < kImages && !run.step().stop; ++image) {
    const Box box = predict(weights, image);
    const std::array score = {0.9};
    evaluator.add(image, {.boxes_xyxy = box, .scores = score, .category_ids = kCategory});
  }
  if (run.end_evaluation()) run.report(evaluator.compute(boresight::Missing::kError));
}

void save(boresight::Run& run, const Box& weights) {
  const std::string_view bytes(reinterpret_cast<const char*>(weights.data()), sizeof weights);
  const boresight::CheckpointPart model{"model", {{"shift", "F64", {weights.size()}, bytes}}};
  run.save({&model, 1});
}

class StopWhenPerfect : public boresight::Hook {
 public:
  boresight::Due on(const boresight::Event& event) override {
    return {.stop = event.kind == boresight::Event::Kind::kScores && event.value("AP") > 0.999};
  }
};

boresight::Run* running = nullptr;

int train(const char* folder) {
  boresight::GroundTruth truth({{1, "box"}});
  for (int image = 0; image < kImages; ++image) {
    const Box box = true_box(image);
    truth.add({image}, {.boxes_xyxy = box, .category_ids = kCategory});
  }
  boresight::Evaluator evaluator(truth);
  const boresight::Schedule schedule = boresight::Schedule::cosine(20 * kImages).with_warmup(50);

  static boresight::Run run(folder, {.epochs = 20, .best = "AP"});
  run.add_hook(std::make_shared<StopWhenPerfect>());
  running = &run;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { running->interrupt(); });

  Box weights{};
  if (const auto checkpoint = run.resume()) {
    const boresight::CheckpointPart model = checkpoint->read("model");
    const std::string_view bytes = model.tensor("shift").bytes;
    std::memcpy(weights.data(), bytes.data(), std::min(bytes.size(), sizeof weights));
  }
  // Does all that is due, and says whether to stop.
  const auto stops = [&] {
    while (run.due().save || run.due().evaluate) {
      run.due().save ? save(run, weights) : evaluate(run, evaluator, weights);
    }
    return run.due().stop;
  };
  const boresight::Progress& progress = run.progress();
  while (!stops()) {
    run.begin_epoch(kImages);
    while (progress.step_in_epoch < kImages && !stops()) {
      const double rate = schedule.rate(progress.step, 0.005);
      run.step({{"loss", train_step(weights, progress.step_in_epoch, rate)}, {"lr", rate}});
    }
    if (!stops()) run.end_epoch();
  }
  run.finish();
  if (run.interrupted()) return boresight::Run::kExitInterrupted;
  std::printf("best AP %.3f, shift %.17g\n", progress.best->value, weights[0]);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 2) return train(argv[1]);
    std::fputs("usage: train_boxes FOLDER\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return 2;
}
