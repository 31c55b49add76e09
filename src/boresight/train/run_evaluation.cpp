#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/train/bests.h"
#include "boresight/train/direction.h"
#include "boresight/train/run_impl.h"

namespace boresight {

void Run::Impl::begin_evaluation(int64_t samples, Mode mode) {
  require_running("begin_evaluation");
  if (mode == Mode::kTrain) detail::fail("an evaluation's mode is eval or test");
  if (evaluating_) detail::fail("begin_evaluation came during another evaluation");
  collect();
  evaluating_ = {.mode = mode, .total = samples};
  Event began = event(Kind::kRunBegin);
  began.text = state_.id;
  began.path = folder_;
  tell(began);
  tell(event(Kind::kEpochBegin));
}

// Ranks that still have work poll after the same number of steps, so a model whose forward pass
// communicates cannot deadlock. Those that are done answer every poll. True once all are done.
bool Run::Impl::poll_evaluation(bool done) {
  collect();
  Evaluation& pass = *evaluating_;
  detail::ByteWriter out;
  out.number<uint8_t>(done);
  out.number(pass.samples);
  out.number(seconds_since(pass.began));
  pass.totals.write(out);
  bool all_done = true;
  double samples = 0;
  double seconds = 1e-9;
  detail::ValueSums totals;
  for (const std::string& message : exchange("evaluation", out.bytes)) {
    detail::ByteReader in(message, "a rank's message");
    all_done &= in.number<uint8_t>() != 0;
    samples += static_cast<double>(in.number<int64_t>());
    seconds = std::max(seconds, in.number<double>());
    totals.merge(detail::ValueSums::read(in));
  }
  const double period = size_ == 1 ? 0.2 : 1;
  const auto steps = static_cast<double>(pass.steps);
  pass.next_poll += static_cast<int64_t>(std::max(1.0, std::min(steps * period / seconds, steps)));
  pass.means = totals.means();
  if (samples == 0) return all_done;
  pass.figures = {{"samples", samples}, {"fps", samples / seconds}};
  Event polled = event(Kind::kLog);
  polled.values = pass.figures;
  polled.values.push_back({"total", static_cast<double>(pass.total)});
  tell(polled);
  return all_done;
}

Due Run::Impl::evaluation_step(const std::vector<Scalar>& values, int64_t samples) {
  Evaluation& pass = *evaluating_;
  pass.samples += samples;
  pass.totals.add(values, samples);
  if (audience_.wants_steps()) {
    Event ended = event(Kind::kStepEnd);
    ended.values = values;
    tell(ended);
  }
  if (++pass.steps >= pass.next_poll) poll_evaluation(false);
  if (size_ == 1) grant(take_wishes());
  return {.stop = interrupted_};
}

bool Run::Impl::end_evaluation() {
  require_running("end_evaluation");
  if (!evaluating_) detail::fail("end_evaluation came without begin_evaluation");
  while (!poll_evaluation(true)) continue;
  Event ended = event(Kind::kEpochEnd);
  ended.values = evaluating_->means;
  tell(ended);
  ended = event(Kind::kRunEnd);
  ended.text = interrupted_ ? "interrupted" : "finished";
  evaluated_ = std::exchange(evaluating_, std::nullopt);
  tell(ended);
  evaluation_abandoned_ |= interrupted_;
  step_began_ = Clock::now();
  return !interrupted_;
}

void Run::Impl::judge(const std::vector<detail::ReportedMetric>& metrics) {
  if (!metrics.empty()) {
    const detail::Judgement judgement = detail::judge_metrics(metrics, options_, state_);
    score_ = judgement.score;
    save_due_ |= judgement.save;
    for (const std::string& warning : judgement.warnings) warn_once(warning);
    if (options_.patience > 0 && state_.evaluations_without_gain >= options_.patience &&
        !std::exchange(state_.stopped_early, true)) {
      state_.out_of_patience = true;
    }
  } else {
    score_.reset();
    if (!options_.best.empty() || options_.patience > 0) {
      warn_once("an evaluation gave no metric, so `best` and `patience` have no effect on it");
    }
  }
  state_.evaluation_due = false;
  state_.evaluated_step = state_.progress.step;
  if (finished()) save_due_ = true;
}

Due Run::Impl::report(std::vector<EvaluationResult> results) {
  require_running("report");
  const std::string message = detail::pack_results(results);
  if (evaluating_ && !end_evaluation()) return due();
  detail::MergedMetrics merged = detail::merge_results(exchange("report", message));
  std::vector<detail::ReportedMetric>& metrics = merged.metrics;
  const Evaluation pass = std::exchange(evaluated_, std::nullopt).value_or(Evaluation());
  const auto is_new = [&](const Scalar& scalar) {
    return std::ranges::count(metrics, scalar.name, &detail::ReportedMetric::name) == 0;
  };
  for (const Scalar& mean : pass.means) {
    if (!is_new(mean)) continue;
    metrics.push_back(
        {mean.name, mean.value, detail::direction_of_name(mean.name).higher_is_better, true});
  }
  std::vector<NamedScores> scores = std::move(merged.from_shares);
  for (EvaluationResult& result : results) {
    if (auto* named = std::get_if<NamedScores>(&result)) {
      for (const std::string& warning : named->scores.warnings) warn(warning);
      scores.push_back(std::move(*named));
    }
  }
  for (const std::string& warning : merged.warnings) warn(warning);
  if (pass.mode == Mode::kEval) judge(metrics);

  Event scored = event(Kind::kScores);
  scored.mode = pass.mode;
  scored.scores = std::move(scores);
  for (const auto& metric : metrics) scored.values.push_back({metric.name, metric.value});
  std::ranges::copy_if(pass.figures, std::back_inserter(scored.values), is_new);
  if (pass.mode == Mode::kEval) fps_ = scored.value("fps");
  if (!metrics.empty()) tell(scored);
  exchange("report");  // The others wait for slow hooks here, not in the training group.
  step_began_ = Clock::now();
  return due();
}

}  // namespace boresight
