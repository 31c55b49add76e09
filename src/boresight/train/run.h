// Training's bookkeeping, with no loop: your loop tells a Run what happened and does what is due.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "boresight/checkpoint/checkpoint.h"
#include "boresight/core/communicator.h"
#include "boresight/image/image.h"
#include "boresight/train/hook.h"

namespace boresight {

/// Due whenever any of these has passed. All 0 means never.
struct Every {
  int64_t epochs = 0;
  int64_t steps = 0;
  double seconds = 0;  ///< For saving only.
};

struct BestMetric {
  std::string name;
  std::optional<bool> higher_is_better;  ///< By default, what the metric itself says.
};

struct RunOptions {
  int64_t epochs = 0;  ///< The run ends at whichever limit comes first. 0 sets none.
  int64_t steps = 0;
  int64_t log_every = 50;       ///< Steps. An epoch's last step is logged too.
  Every evaluate{.epochs = 1};  ///< Unless never, the last step is evaluated too.
  Every save{.epochs = 1};      ///< The best, the last and an interrupted step are saved too.
  int keep = 3;                 ///< As for CheckpointStore.
  std::string best;             ///< The metric that picks the best model. By default, the first.
  std::optional<bool> higher_is_better;  ///< By default, what the metric itself says.
  int64_t patience = 0;       ///< Stop after this many evaluations without a gain. 0 never does.
  double min_delta = 0;       ///< A gain must exceed this to renew the patience.
  std::string config = "{}";  ///< Your settings as a JSON object. A change on resume is reported.

  bool history = true;  ///< history.jsonl
  bool tensorboard = true;
  bool visualdl = false;
  bool console = true;  ///< Without it, only warnings are printed.
  /// Where the console's text goes. By default, to standard error.
  std::function<void(std::string_view)> print;
  std::optional<bool> terminal;  ///< Whether to draw in place. By default, if that is a terminal.

  /// Further metrics whose best checkpoints are kept, as "highest-NAME" or "lowest-NAME".
  std::vector<BestMetric> more_bests;
};

struct LabelledBox {
  std::array<double, 4> xyxy;  ///< In the image's pixels.
  std::string label;
  uint64_t category = 0;  ///< Picks the colour.
};

/// A number of your own as a metric, for Scores with no protocol. Usual names, such as "Dice",
/// "hd95" or "Loss/val", give the direction. For any other it is a guess, and a Run keeps both
/// extremes.
[[nodiscard]] Metric plain_metric(const std::string& name, double value);

/// One rank's share of a metric of your own, which Run::report_shares averages over all ranks.
/// Give either `weights` or `sample_ids`. With `classes`, each is logged as "name/CLASS", and
/// `name` is the mean of those that are defined.
struct MetricShare {
  std::string name;
  std::vector<std::string> classes;  ///< The columns of `values`. Empty for a single column.
  std::vector<double> values;        ///< Row-major.
  std::vector<double> weights;       ///< One for each value.
  /// One for each row. A sample that is repeated counts once, and a NaN is left out of its column.
  std::vector<Id> sample_ids;
};

using EvaluationResult = std::variant<NamedScores, MetricShare>;

/// Every rank makes the same calls in the same order, except where one is marked local, and gets
/// the same Due. Only rank 0 writes. Use it from one thread at a time.
///
///     if (auto checkpoint = run.resume()) load(*checkpoint);
///     for (settle(); !run.due().stop; settle()) {
///       run.begin_epoch(steps);
///       while (run.progress().step_in_epoch < steps && !run.due().stop) {
///         run.step({{"loss", train()}}, batch_size);
///         settle();  // While anything is due: save, or else evaluate and report.
///       }
///       if (!run.due().stop) run.end_epoch();
///     }
///     run.finish();
class Run {
 public:
  /// Touches no file yet. Throws InvalidInput for an option out of range.
  explicit Run(const std::filesystem::path& folder, RunOptions options = {},
               std::shared_ptr<Communicator> communicator = nullptr);
  ~Run();
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// Local. Hooks run by rising `order`, then as they were added. Their exceptions pass through.
  void add_hook(std::shared_ptr<Hook> hook, int order = 0);
  /// Local. A sink runs on rank 0 only, after the hooks, and cannot make anything due. An Error, a
  /// runtime_error or a logic_error from it becomes one warning.
  void add_sink(std::shared_ptr<Hook> sink, std::string name);

  /// Begins the run from its newest sound checkpoint, which it returns, or else from the start.
  /// Logs are cut back to that point. Throws if only damaged checkpoints remain.
  std::optional<Checkpoint> resume();
  /// In place of resume(), for a trainer that keeps state() in checkpoints of its own.
  void start(std::string_view state = {});
  /// Local. The counters, the best score and the logs' lengths, as JSON.
  [[nodiscard]] std::string state();
  /// Local. Counts this much as done, when carrying on from another tool's checkpoint.
  void skip_to(int64_t epoch, int64_t step);

  /// `steps` is the whole epoch's length, or 0 if unknown. After a resume, the first
  /// progress().step_in_epoch of them are done.
  void begin_epoch(int64_t steps = 0);
  /// Local and optional. Call it when a step's data has arrived, to have the wait measured.
  void begin_step();
  /// Ends a step of `samples` on this rank, which weight its values. Values named "lr" or "lr/..."
  /// are logged as they last stood. During an evaluation ranks may take different numbers of
  /// steps, and the result has only `stop`, which means "abandon the evaluation".
  Due step(const std::vector<Scalar>& values = {}, int64_t samples = 1);
  Due end_epoch();

  /// Local. Adds values to the means without ending a step.
  void observe(const std::vector<Scalar>& values, int64_t samples = 1);
  /// Local. Calls `collect` once, just before the means are next read, so that it can fetch many
  /// steps' values from an accelerator at once and observe() them.
  void defer(std::function<void()> collect);

  /// Optional around an evaluation's steps. `samples` is the total over all ranks, or 0.
  void begin_evaluation(int64_t samples = 0, Mode mode = Mode::kEval);
  /// Waits for all ranks. False if the run was interrupted: then report nothing.
  bool end_evaluation();
  /// Local. Returns to training after an evaluation has thrown.
  void cancel_evaluation();
  /// Logs each metric from the first rank that has it, and warns if another rank's differs. Unless
  /// the scores are a test's, it updates the bests.
  Due report(const Scores& scores) { return report(std::vector<NamedScores>{{"", scores}}); }
  Due report(std::vector<NamedScores> scores);
  /// The same, where some of the results are shares to be merged.
  Due report_shares(std::vector<EvaluationResult> results);

  /// Saves rank 0's `parts` and every rank's `rank_state` in the background. The names "run" and
  /// "ranks" are taken. A failure is thrown by a later step(), save() or finish().
  Due save(std::span<const CheckpointPart> parts, std::string_view rank_state = {});
  /// Local. Waits for the checkpoint that is being written, and throws its failure.
  void wait();
  /// Local. What this rank saved in the checkpoint that was resumed, if anything.
  [[nodiscard]] const std::string& rank_state() const;

  /// Local, and ignored beyond rank 0. Logs "TAG/original" and, if `boxes` is given, even empty,
  /// "TAG/annotated".
  void log_image(const std::string& tag, const ImageView& image,
                 const std::optional<std::vector<LabelledBox>>& boxes = std::nullopt);
  /// Local, and ignored beyond rank 0. Logs `tag`: the image under a colour for each class.
  /// `labels` has one for each pixel, row-major. Labels 0, 255 and below 0 are left uncoloured.
  void log_label_map(const std::string& tag, const ImageView& image,
                     std::span<const int64_t> labels, double opacity = 0.5);
  /// Local. Logs a warning on rank 0.
  void warn(const std::string& text);
  /// Local. Warns that the resumed run will differ from an undisturbed one, and why.
  void note_inexact(const std::string& reason);
  [[nodiscard]] const std::vector<std::string>& inexact() const;

  /// Local, and safe in a signal handler. Soon after, all ranks get `save` and `stop`.
  void interrupt() noexcept;
  /// Whether an interrupt has left work undone. Exit with kExitInterrupted then.
  [[nodiscard]] bool interrupted() const;
  static constexpr int kExitInterrupted = 75;

  /// Waits for the last checkpoint, throws its failure, and ends the run. In a forked child, this
  /// and abort() leave the parent's run alone.
  void finish();
  /// Local. Ends the run after an error, letting a checkpoint that is under way commit.
  void abort();

  /// `evaluate` and `save` stay until they are served or the next step is taken.
  [[nodiscard]] Due due() const;
  [[nodiscard]] const Progress& progress() const;
  /// The last evaluation's value of the metric that picks the best, if it was defined.
  [[nodiscard]] std::optional<double> score() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace boresight
