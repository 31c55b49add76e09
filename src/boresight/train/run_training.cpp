#include <algorithm>

#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/train/run_impl.h"

namespace boresight {

Event Run::Impl::event(Kind kind) const {
  return {kind, evaluating_ ? evaluating_->mode : Mode::kTrain, state_.progress};
}

void Run::Impl::tell(const Event& told) {
  const Due asked = audience_.tell(told);
  wishes_ |= (asked.evaluate ? kEvaluate : 0) | (asked.save ? kSave : 0) | (asked.stop ? kStop : 0);
}

bool Run::Impl::finished() const {
  return state_.stopped_early ||
         (options_.epochs > 0 && state_.progress.epoch >= options_.epochs) ||
         (options_.steps > 0 && state_.progress.step >= options_.steps);
}

Due Run::Impl::due() const {
  return {state_.evaluation_due && !interrupted_, save_due_, finished() || interrupted_};
}

void Run::Impl::ask_for_evaluation() {
  if (state_.evaluated_step != state_.progress.step) state_.evaluation_due = true;
}

void Run::Impl::conclude() {
  if (options_.evaluate.epochs > 0 || options_.evaluate.steps > 0) ask_for_evaluation();
  save_due_ = true;
}

uint8_t Run::Impl::take_wishes() {
  const double period = options_.save.seconds;
  // A save by the clock never waits for the one before it, nor repeats one of the same weights.
  if (period > 0 && unsaved_ && store_ && seconds_since(saved_at_) >= period && !store_->busy()) {
    wishes_ |= kSave;
  }
  return std::exchange(wishes_, 0) | (signalled_ ? kInterrupt : 0);
}

void Run::Impl::grant(uint8_t wishes) {
  if (wishes & kEvaluate) ask_for_evaluation();
  if (wishes & kSave) save_due_ = true;
  if (wishes & kStop && !std::exchange(state_.stopped_early, true)) conclude();
  if (wishes & kInterrupt && !std::exchange(interrupted_, true)) save_due_ = true;
}

// The one way that ranks talk. Every message carries the sender's wishes, and where it is.
std::vector<std::string> Run::Impl::exchange(const char* purpose, std::string_view payload) {
  detail::ByteWriter out;
  out.text(purpose);
  out.number(state_.progress.step);
  out.number(take_wishes());
  out.text(payload);
  const std::vector<std::string> messages = communicator_->all_gather(out.bytes);
  if (std::ssize(messages) != size_) {
    throw Error(detail::str("all_gather gave {} messages for {} ranks", messages.size(), size_));
  }
  std::vector<std::string> payloads;
  uint8_t wishes = 0;
  for (const std::string& message : messages) {
    const size_t sender = payloads.size();
    detail::ByteReader in(message, detail::str("the message from rank {}", sender));
    const std::string_view their_purpose = in.text();
    const auto their_step = in.number<int64_t>();
    if (their_purpose != purpose || their_step != state_.progress.step) {
      throw Error(detail::str(
          "rank {} is at {} after step {}, but rank {} is at \"{}\" after step {}. All ranks must "
          "make the same calls, and have equally many batches.",
          sender, detail::quote(their_purpose), their_step, rank_, purpose, state_.progress.step));
    }
    wishes |= in.number<uint8_t>();
    payloads.emplace_back(in.text());
  }
  grant(wishes);
  return payloads;
}

// About once a second, however slow the steps, so that a signal is answered within its grace.
void Run::Impl::agree() {
  if (size_ == 1) return grant(take_wishes());
  if (state_.progress.step < next_agreement_) return;
  detail::ByteWriter out;
  out.number(last_step_seconds_);
  double slowest = 1e-3;
  for (const std::string& message : exchange("step", out.bytes)) {
    slowest = std::max(slowest, detail::ByteReader(message, "a rank's message").number<double>());
  }
  const auto gap = std::clamp<int64_t>(static_cast<int64_t>(1 / slowest), 1, options_.log_every);
  next_agreement_ = state_.progress.step + gap;
}

void Run::Impl::collect() {
  for (const auto& deferred : std::exchange(deferred_, {})) deferred();
}

void Run::Impl::log() {
  collect();
  detail::ByteWriter out;
  std::exchange(state_.unlogged, {}).write(out);
  const Pace pace = std::exchange(pace_, {});
  for (const double figure : {pace.samples, pace.seconds, pace.data_seconds}) out.number(figure);
  detail::ValueSums totals;
  Pace all;  // The slowest rank sets the pace.
  for (const std::string& message : exchange("log", out.bytes)) {
    detail::ByteReader in(message, "a rank's message");
    totals.merge(detail::ValueSums::read(in));
    all.samples += in.number<double>();
    all.seconds = std::max(all.seconds, in.number<double>());
    all.data_seconds = std::max(all.data_seconds, in.number<double>());
  }
  state_.epoch.merge(totals);
  const Progress& progress = state_.progress;
  state_.logged_step = progress.step;

  Event logged = event(Kind::kLog);
  logged.values = totals.means();
  const auto add = [&](const char* name, double value) {
    if (!logged.value(name)) logged.values.push_back({name, value});
  };
  if (pace.steps > 0 && all.seconds > 0) {
    add("batch_time", all.seconds / pace.steps);
    add("data_time", all.data_seconds / pace.steps);
    add("images_per_second", all.samples / all.seconds);
    step_seconds_.add(all.seconds / pace.steps, pace.steps);
    if (progress.total_steps > 0) {
      add("eta",
          step_seconds_.smoothed() * std::max<int64_t>(progress.total_steps - progress.step, 0));
    }
  }
  tell(logged);
}

void Run::Impl::begin_epoch(int64_t steps) {
  require_running("begin_epoch");
  if (steps < 0) detail::fail("an epoch cannot have {} steps", steps);
  if (evaluating_) detail::fail("begin_epoch came during an evaluation; call end_evaluation first");
  Progress& progress = state_.progress;
  const int64_t before = progress.steps_per_epoch;
  if (steps > 0 && before > 0 && steps != before && progress.step_in_epoch > 0) {
    note_inexact(detail::str("an epoch had {} steps and now has {}", before, steps));
    const double done = std::min(1.0, static_cast<double>(progress.step_in_epoch) / before);
    progress.step_in_epoch = static_cast<int64_t>(done * steps);
  }
  if (steps > 0) progress.steps_per_epoch = steps;
  if (options_.epochs > 0 && progress.steps_per_epoch > 0) {
    const double left =
        static_cast<double>(options_.epochs - progress.epoch) * progress.steps_per_epoch;
    const auto total =
        progress.step - progress.step_in_epoch + static_cast<int64_t>(std::clamp(left, 0.0, 1e18));
    progress.total_steps = options_.steps > 0 ? std::min(options_.steps, total) : total;
  }
  in_epoch_ = true;
  tell(event(Kind::kEpochBegin));
  step_began_ = Clock::now();
}

void Run::Impl::begin_step() {
  require_running("begin_step");
  if (!evaluating_) {
    if (!in_epoch_) begin_epoch(0);
    pace_.data_seconds += seconds_since(step_began_);
  }
  if (audience_.wants_steps()) tell(event(Kind::kStepBegin));
}

// A warm-up may start from 0 and stay there for a few steps, so at the start we wait longer.
void Run::Impl::watch_rates(const std::vector<Scalar>& values) {
  const int64_t step = state_.progress.step;
  for (const auto& [name, value] : values) {
    if (!detail::is_learning_rate(name)) continue;
    int64_t& steps = steps_at_rate_0_[name];
    steps = value == 0 ? steps + 1 : 0;
    if (steps != (steps == step ? 20 : 2)) continue;
    warn(
        detail::str("the learning rate {} has been 0 since step {}, so its weights are not being "
                    "trained. If its schedule has ended, give one that covers the whole run",
                    detail::quote(name), step - steps + 1));
  }
}

Due Run::Impl::train_step(const std::vector<Scalar>& values, int64_t samples) {
  if (!in_epoch_) {
    const Clock::time_point began = step_began_;
    begin_epoch(0);
    step_began_ = began;
  }
  if (committing_ && !store_->busy()) await_checkpoint();
  const bool was_finished = finished();
  const int64_t step = ++state_.progress.step;
  ++state_.progress.step_in_epoch;
  state_.evaluation_due = save_due_ = false;
  unsaved_ = true;
  evaluated_.reset();
  state_.unlogged.add(values, samples);
  watch_rates(values);

  const Clock::time_point now = Clock::now();
  last_step_seconds_ = std::chrono::duration<double>(now - std::exchange(step_began_, now)).count();
  pace_ = {pace_.steps + 1, pace_.samples + samples, pace_.seconds + last_step_seconds_,
           pace_.data_seconds};
  if (audience_.wants_steps()) {
    Event ended = event(Kind::kStepEnd);
    ended.values = values;
    tell(ended);
  }
  const auto is_time = [&](int64_t every) { return every > 0 && step % every == 0; };
  if (is_time(options_.log_every)) log();
  agree();
  if (is_time(options_.evaluate.steps)) ask_for_evaluation();
  if (is_time(options_.save.steps)) save_due_ = true;
  if (finished() && !was_finished) {
    if (state_.logged_step < step) log();
    conclude();
  }
  return due();
}

Due Run::Impl::end_epoch() {
  require_running("end_epoch");
  if (evaluating_) detail::fail("end_epoch came during an evaluation; call end_evaluation first");
  Progress& progress = state_.progress;
  if (state_.logged_step < progress.step) log();
  const bool was_finished = finished();
  in_epoch_ = false;
  ++progress.epoch;
  progress.step_in_epoch = 0;
  Event ended = event(Kind::kEpochEnd);
  ended.values = std::exchange(state_.epoch, {}).means();
  tell(ended);
  exchange("end_epoch");
  const auto is_time = [&](int64_t every) { return every > 0 && progress.epoch % every == 0; };
  if (is_time(options_.evaluate.epochs)) ask_for_evaluation();
  if (is_time(options_.save.epochs)) save_due_ = true;
  if (finished() && !was_finished) conclude();
  step_began_ = Clock::now();
  return due();
}

}  // namespace boresight
