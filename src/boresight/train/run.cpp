#include "boresight/train/run.h"

#include <cmath>

#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/draw.h"
#include "boresight/train/run_impl.h"

namespace boresight {

Run::Run(const std::filesystem::path& folder, RunOptions options,
         std::shared_ptr<Communicator> communicator)
    : impl_(std::make_unique<Impl>(
          folder, std::move(options),
          communicator ? std::move(communicator) : std::make_shared<Communicator>())) {}

Run::~Run() = default;

void Run::add_hook(std::shared_ptr<Hook> hook, int order) {
  if (!hook) detail::fail("add_hook needs a hook");
  impl_->audience_.add_hook(std::move(hook), order);
}

void Run::add_sink(std::shared_ptr<Hook> sink, std::string name) {
  if (!sink) detail::fail("add_sink needs a sink");
  if (impl_->rank_ == 0) impl_->audience_.add_sink(std::move(sink), std::move(name));
}

std::optional<Checkpoint> Run::resume() { return impl_->resume(); }

void Run::start(std::string_view state) { impl_->start(state); }

std::string Run::state() {
  impl_->collect();
  impl_->audience_.mark(impl_->state_.marks);
  return impl_->state_.to_json();
}

void Run::skip_to(int64_t epoch, int64_t step) {
  impl_->require_running("skip_to");
  if (epoch < 0 || step < 0) detail::fail("skip_to's epoch and step count from 0");
  Progress& progress = impl_->state_.progress;
  progress.epoch = epoch;
  progress.step = impl_->state_.logged_step = step;
  progress.step_in_epoch = 0;
}

void Run::begin_epoch(int64_t steps) { impl_->begin_epoch(steps); }

void Run::begin_step() { impl_->begin_step(); }

Due Run::step(const std::vector<Scalar>& values, int64_t samples) {
  impl_->require_running("step");
  if (samples < 0) detail::fail("samples is {}; give the batch's size", samples);
  return impl_->evaluating_ ? impl_->evaluation_step(values, samples)
                            : impl_->train_step(values, samples);
}

Due Run::end_epoch() { return impl_->end_epoch(); }

void Run::observe(const std::vector<Scalar>& values, int64_t samples) {
  if (samples < 0) detail::fail("samples is {}; give the batch's size", samples);
  (impl_->evaluating_ ? impl_->evaluating_->totals : impl_->state_.unlogged).add(values, samples);
}

void Run::defer(std::function<void()> collect) { impl_->deferred_.push_back(std::move(collect)); }

void Run::begin_evaluation(int64_t samples, Mode mode) { impl_->begin_evaluation(samples, mode); }

bool Run::end_evaluation() { return impl_->end_evaluation(); }

void Run::cancel_evaluation() {
  impl_->evaluating_.reset();
  impl_->evaluated_.reset();
}

Due Run::report(std::vector<NamedScores> scores) {
  return impl_->report({std::move_iterator(scores.begin()), std::move_iterator(scores.end())});
}

Due Run::report_shares(std::vector<EvaluationResult> results) {
  return impl_->report(std::move(results));
}

Due Run::save(std::span<const CheckpointPart> parts, std::string_view rank_state) {
  return impl_->save(parts, rank_state);
}

void Run::wait() { impl_->await_checkpoint(); }

const std::string& Run::rank_state() const { return impl_->rank_state_; }

void Run::Impl::tell_image(const std::string& tag, const ImageView& pixels) {
  auto& [step, count] = images_[tag];
  if (std::exchange(step, state_.progress.step) != state_.progress.step) count = 0;
  Event logged = event(Kind::kImage);
  logged.image = {tag, count++, pixels.size.width, pixels.size.height, detail::encode_png(pixels)};
  tell(logged);
}

void Run::log_image(const std::string& tag, const ImageView& image,
                    const std::optional<std::vector<LabelledBox>>& boxes) {
  impl_->require_running("log_image");
  if (impl_->rank_ != 0) return;
  impl_->tell_image(tag + "/original", image);
  if (!boxes) return;
  std::vector<detail::DrawnBox> drawn;
  for (const LabelledBox& box : *boxes) {
    drawn.push_back({box.xyxy, box.label, detail::class_color(box.category)});
  }
  Image annotated(image);
  detail::draw_boxes(annotated, drawn);
  impl_->tell_image(tag + "/annotated", annotated);
}

void Run::log_label_map(const std::string& tag, const ImageView& image,
                        std::span<const int64_t> labels, double opacity) {
  impl_->require_running("log_label_map");
  if (labels.size() != image.size.area()) {
    detail::fail("{} has {} for an image of {} x {}; give one for each pixel", detail::quote(tag),
                 detail::counted(labels.size(), "label"), image.size.width, image.size.height);
  }
  if (!(opacity >= 0 && opacity <= 1)) detail::fail("opacity is {}; give 0 to 1", opacity);
  if (impl_->rank_ != 0) return;
  Image painted(image);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] <= 0 || labels[i] == 255) continue;
    uint8_t* channel = &painted.pixels[3 * i];
    for (const uint8_t colour : detail::class_color(labels[i])) {
      *channel = static_cast<uint8_t>(std::lround(std::lerp(*channel, colour, opacity)));
      ++channel;
    }
  }
  impl_->tell_image(tag, painted);
}

void Run::warn(const std::string& text) { impl_->warn(text); }

void Run::note_inexact(const std::string& reason) { impl_->note_inexact(reason); }

const std::vector<std::string>& Run::inexact() const { return impl_->inexact_; }

void Run::interrupt() noexcept { impl_->signalled_ = true; }

bool Run::interrupted() const { return impl_->left_undone(); }

void Run::finish() { impl_->finish(); }

void Run::abort() { impl_->abort(); }

Due Run::due() const { return impl_->due(); }

const Progress& Run::progress() const { return impl_->state_.progress; }

std::optional<double> Run::score() const { return impl_->score_; }

}  // namespace boresight
