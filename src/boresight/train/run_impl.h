// The inside of Run. run_lifetime.cpp begins, saves and ends; run_training.cpp counts steps and
// keeps the ranks agreed; run_evaluation.cpp follows evaluations and weighs their scores.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <set>

#include "boresight/checkpoint/store.h"
#include "boresight/train/audience.h"
#include "boresight/train/meter.h"
#include "boresight/train/rank_metrics.h"
#include "boresight/train/run.h"
#include "boresight/train/state.h"

namespace boresight {

class Run::Impl {
 public:
  Impl(const std::filesystem::path& folder, RunOptions options,
       std::shared_ptr<Communicator> communicator);

 private:
  friend class Run;
  using Clock = std::chrono::steady_clock;
  using Kind = Event::Kind;
  enum class Phase { kNew, kRunning, kEnded };

  // What one rank wants. It takes effect once all have heard of it.
  enum Wish : uint8_t { kEvaluate = 1, kSave = 2, kStop = 4, kInterrupt = 8 };

  // Times and counts since some point, on this rank.
  struct Pace {
    double steps = 0;
    double samples = 0;
    double seconds = 0;
    double data_seconds = 0;
  };

  struct Evaluation {
    Mode mode = Mode::kEval;
    int64_t total = 0;
    Clock::time_point began = Clock::now();
    int64_t steps = 0;
    int64_t samples = 0;
    int64_t next_poll = 1;
    detail::ValueSums totals;
    std::vector<Scalar> means;    // Over all ranks, as of the last poll,
    std::vector<Scalar> figures;  // and likewise "samples" and "fps".
  };

  static double seconds_since(Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  }

  // run_lifetime.cpp
  void require_running(const char* call) const;
  std::string on_first_rank(const char* purpose, const std::function<std::string()>& action);
  void open_store(std::vector<std::string>& warnings);
  void reconsider_early_stop(bool limits_changed);
  std::optional<Checkpoint> resume();
  void start(std::string_view state);
  void begin(std::optional<detail::RunState> saved, const std::vector<std::string>& warnings);
  Due save(std::span<const CheckpointPart> parts, std::string_view rank_state);
  void await_checkpoint();
  [[nodiscard]] bool left_undone() const;
  void finish();
  void abort();
  void end(const char* status);
  void warn(const std::string& text);
  void warn_once(const std::string& text);
  void note_inexact(const std::string& reason);

  // run_training.cpp
  [[nodiscard]] Event event(Kind kind) const;
  void tell(const Event& told);
  [[nodiscard]] bool finished() const;
  [[nodiscard]] Due due() const;
  void ask_for_evaluation();
  void conclude();
  uint8_t take_wishes();
  void grant(uint8_t wishes);
  std::vector<std::string> exchange(const char* purpose, std::string_view payload = {});
  void agree();
  void collect();
  void log();
  void begin_epoch(int64_t steps);
  void begin_step();
  void watch_rates(const std::vector<Scalar>& values);
  Due train_step(const std::vector<Scalar>& values, int64_t samples);
  Due end_epoch();

  // run_evaluation.cpp
  void begin_evaluation(int64_t samples, Mode mode);
  bool poll_evaluation(bool done);
  Due evaluation_step(const std::vector<Scalar>& values, int64_t samples);
  bool end_evaluation();
  void judge(const std::vector<detail::ReportedMetric>& metrics);
  Due report(std::vector<EvaluationResult> results);

  // run.cpp
  void tell_image(const std::string& tag, const ImageView& pixels);

  const std::filesystem::path folder_;
  RunOptions options_;
  const std::shared_ptr<Communicator> communicator_;
  const int rank_;
  const int size_;
  pid_t process_ = getpid();  // The one in which the run began.

  Phase phase_ = Phase::kNew;
  detail::RunState state_;
  detail::Audience audience_;
  std::unique_ptr<CheckpointStore> store_;  // On rank 0.
  std::optional<Event> committing_;         // To tell once the store is done.
  std::string rank_state_;
  std::vector<std::string> inexact_;
  std::set<std::string> warned_;
  std::map<std::string, int64_t> steps_at_rate_0_;  // In a row, by the rate's name.
  std::vector<std::function<void()>> deferred_;
  std::map<std::string, std::pair<int64_t, int>> images_;  // By tag: the last step, and its count.

  std::atomic<bool> signalled_ = false;
  uint8_t wishes_ = 0;
  bool interrupted_ = false;
  bool evaluation_abandoned_ = false;
  bool save_due_ = false;
  bool unsaved_ = false;  // Whether a step was taken since the last save.
  bool in_epoch_ = false;
  int64_t next_agreement_ = 0;

  Clock::time_point step_began_ = Clock::now();
  Clock::time_point saved_at_ = Clock::now();
  double last_step_seconds_ = 0;
  Pace pace_;              // Since the last log.
  Meter step_seconds_{5};  // Over the last few logs, for the time left.

  std::optional<Evaluation> evaluating_;
  std::optional<Evaluation> evaluated_;  // Ended, and not yet reported.
  std::optional<double> score_;
  std::optional<double> fps_;
};

}  // namespace boresight
