#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/train/bests.h"
#include "boresight/train/run_impl.h"

namespace boresight {
namespace {

void validate(const RunOptions& options) {
  const auto require = [](const char* name, double value, double least) {
    if (!std::isfinite(value) || value < least) {
      detail::fail("{} is {}; give a number from {} up", name, value, least);
    }
  };
  require("epochs", options.epochs, 0);
  require("steps", options.steps, 0);
  require("log_every", options.log_every, 1);
  require("keep", options.keep, 0);
  require("patience", options.patience, 0);
  require("min_delta", options.min_delta, 0);
  for (const Every& every : {options.evaluate, options.save}) {
    require("an interval in epochs", every.epochs, 0);
    require("an interval in steps", every.steps, 0);
    require("an interval in seconds", every.seconds, 0);
  }
  if (options.evaluate.seconds != 0) {
    detail::fail("evaluating by the clock could not be repeated; give epochs or steps");
  }
  detail::require_json_object(options.config, "config");
}

std::vector<int64_t> saved_steps(const std::filesystem::path& folder) {
  std::vector<int64_t> steps;
  for (const std::filesystem::path& path : list_checkpoints(folder)) {
    steps.push_back(std::strtoll(&path.native()[path.native().rfind('-') + 1], nullptr, 10));
  }
  return steps;
}

std::string new_run_id() {
  std::random_device device;
  return detail::str("{:08x}{:04x}", device(), device() & 0xFFFF);
}

}  // namespace

Run::Impl::Impl(const std::filesystem::path& folder, RunOptions options,
                std::shared_ptr<Communicator> communicator)
    : folder_(std::filesystem::absolute(folder.empty() ? "." : folder)),
      options_(std::move(options)),
      communicator_(std::move(communicator)),
      rank_(communicator_->rank()),
      size_(communicator_->size()) {
  validate(options_);
  if (rank_ < 0 || rank_ >= size_) detail::fail("rank {} is not one of {}", rank_, size_);
}

void Run::Impl::require_running(const char* call) const {
  if (phase_ == Phase::kNew) {
    detail::fail("{} came before the run began; call resume() first, or enter `with run:`", call);
  }
  if (phase_ == Phase::kEnded) detail::fail("{} came after the run had ended", call);
}

// Gives every rank what `action` returned on rank 0, or its error.
std::string Run::Impl::on_first_rank(const char* purpose,
                                     const std::function<std::string()>& action) {
  std::string message;
  std::exception_ptr failure;
  try {
    if (rank_ == 0) message = "+" + action();
  } catch (const Error& error) {
    message = std::string("-") + error.what();
    failure = std::current_exception();
  }
  message = exchange(purpose, message)[0];
  if (failure) std::rethrow_exception(failure);
  if (message[0] == '-') throw Error("rank 0 failed: " + message.substr(1));
  return message.substr(1);
}

void Run::Impl::open_store(std::vector<std::string>& warnings) {
  store_ = std::make_unique<CheckpointStore>(folder_ / "checkpoints", options_.keep);
  warnings = store_->warnings();
}

std::optional<Checkpoint> Run::Impl::resume() {
  if (phase_ != Phase::kNew) detail::fail("a Run begins only once; make a new one");
  std::vector<std::string> warnings;
  const std::string answer = on_first_rank("resume", [&] {
    open_store(warnings);
    const size_t before = warnings.size();
    const std::optional<Checkpoint> found = store_->resume(warnings);
    detail::ByteWriter out;
    out.text(found ? found->path().filename().native() : "");
    // After falling back, the best that the checkpoint remembers may have been pruned since.
    out.numbers<int64_t>(warnings.size() > before ? saved_steps(folder_) : std::vector<int64_t>());
    return out.bytes;
  });
  detail::ByteReader in(answer, "rank 0's message");
  const std::string name(in.text());
  const std::vector<int64_t> steps = in.numbers<int64_t>();
  if (name.empty()) {
    begin(std::nullopt, warnings);
    return std::nullopt;
  }
  const std::filesystem::path path = folder_ / "checkpoints" / name;
  if (!std::filesystem::exists(path)) {
    detail::fail("{}: rank {} cannot see this checkpoint; put the run in a folder that all share",
                 detail::printable(path.native()), rank_);
  }
  Checkpoint checkpoint(path);
  const CheckpointPart ranks = checkpoint.read("ranks");
  if (rank_ < std::ssize(ranks.tensors)) rank_state_ = ranks.tensor(std::to_string(rank_)).bytes;
  detail::RunState saved = detail::RunState::from_json(
      checkpoint.read("run").json, detail::printable((path / "run.json").native()));
  if (!steps.empty()) {
    std::ranges::move(detail::forget_lost_bests(steps, saved.progress),
                      std::back_inserter(warnings));
  }
  begin(std::move(saved), warnings);
  return checkpoint;
}

void Run::Impl::start(std::string_view state) {
  if (phase_ != Phase::kNew) detail::fail("a Run begins only once; make a new one");
  std::optional<detail::RunState> saved;
  if (!state.empty()) saved = detail::RunState::from_json(state, "the run's saved state");
  std::vector<std::string> warnings;
  on_first_rank("start", [&] {
    open_store(warnings);
    if (!saved && !list_checkpoints(folder_ / "checkpoints").empty()) {
      store_.reset();
      detail::fail("{} holds another run's checkpoints; resume it, or choose a new folder",
                   detail::printable(folder_.native()));
    }
    return "";
  });
  begin(std::move(saved), warnings);
}

void Run::Impl::begin(std::optional<detail::RunState> saved,
                      const std::vector<std::string>& warnings) {
  const std::string id = on_first_rank("begin", new_run_id);
  state_ = saved ? std::move(*saved) : detail::RunState{id, options_.config, size_};
  if (rank_ != 0) state_.unlogged = {};  // Rank 0 carries all ranks' sums.
  const int64_t old_size = std::exchange(state_.world_size, size_);
  const std::string old_config = std::exchange(state_.config, options_.config);
  // Until begin_epoch works the total out again, the old one stands if the epochs are the same.
  const bool same_epochs =
      std::exchange(state_.progress.total_epochs, options_.epochs) == options_.epochs;
  const bool limits_changed =
      !same_epochs || (options_.epochs == 0 && options_.steps != state_.progress.total_steps);
  if (!same_epochs || options_.epochs == 0 || options_.steps > 0) {
    state_.progress.total_steps = options_.steps;
  }
  std::error_code ignored;
  const bool starting_over = !saved && std::filesystem::exists(folder_ / "history.jsonl", ignored);
  if (rank_ == 0) audience_.open_logs(folder_, options_, state_);
  phase_ = Phase::kRunning;
  process_ = getpid();

  Event began = event(Kind::kRunBegin);
  began.text = state_.id;
  began.path = folder_;
  began.config = options_.config;
  tell(began);
  for (const std::string& warning : warnings) warn_once(warning);
  reconsider_early_stop(limits_changed);
  if (starting_over) warn("there is no checkpoint to resume, so the logs here start over");
  if (old_size != size_) {
    note_inexact(detail::str("the world size changed from {} to {}", old_size, size_));
  }
  if (old_config != options_.config) {
    note_inexact(detail::str("the config changed from {} to {}", old_config, options_.config));
  }
  exchange("begin");  // A sink may be slow to connect, and here waiting is safe.
  saved_at_ = step_began_ = Clock::now();
}

void Run::Impl::reconsider_early_stop(bool limits_changed) {
  if (!state_.stopped_early) return;
  if (state_.out_of_patience &&
      (options_.patience == 0 || options_.patience > state_.evaluations_without_gain)) {
    state_.stopped_early = state_.out_of_patience = false;
  } else if (limits_changed) {
    warn(detail::str("this run stopped early at step {}, so its new limit has no effect. {}",
                     state_.progress.step,
                     state_.out_of_patience
                         ? "Raise `patience` to train on"
                         : "To train on, start a run in a new folder from its checkpoint"));
  }
}

Due Run::Impl::save(std::span<const CheckpointPart> parts, std::string_view rank_state) {
  require_running("save");
  if (evaluating_) detail::fail("save came during an evaluation; call end_evaluation first");
  collect();
  detail::ByteWriter out;
  unsaved_ = false;
  out.text(rank_state);
  state_.unlogged.write(out);
  const std::vector<std::string> messages = exchange("save", out.bytes);
  if (rank_ == 0) {
    if (committing_ && committing_->progress.step == state_.progress.step) {
      committing_->text = "superseded";
    }
    await_checkpoint();
    audience_.mark(state_.marks);
    detail::RunState whole = state_;
    whole.unlogged = {};
    CheckpointPart ranks{"ranks"};
    for (const std::string& message : messages) {
      detail::ByteReader in(message, "a rank's message");
      const std::string_view bytes = in.text();
      ranks.tensors.push_back({std::to_string(ranks.tensors.size()), "U8", {bytes.size()}, bytes});
      whole.unlogged.merge(detail::ValueSums::read(in));
    }
    std::vector<CheckpointPart> all = {{.name = "run", .json = whole.to_json()}, ranks};
    all.insert(all.end(), parts.begin(), parts.end());

    const Progress& progress = state_.progress;
    Event saved = event(Kind::kCheckpoint);
    saved.checkpoint = {progress.step, progress.epoch,
                        progress.best && progress.best->step == progress.step, finished(),
                        detail::labels_of(progress)};
    store_->save(all, saved.checkpoint);
    committing_ = std::move(saved);
  }
  save_due_ = false;
  exchange("save");  // The others wait for a slow disk here, not in the training group.
  saved_at_ = step_began_ = Clock::now();
  return due();
}

void Run::Impl::await_checkpoint() {
  if (!committing_ || getpid() != process_) return;
  Event saved = *std::exchange(committing_, std::nullopt);
  saved.path = *store_->wait();
  if (state_.evaluated_step == saved.progress.step) {
    if (score_) saved.values.push_back({"score", *score_});
    if (fps_) saved.values.push_back({"fps", *fps_});
  }
  tell(saved);
}

bool Run::Impl::left_undone() const {
  return interrupted_ && (!finished() || state_.evaluation_due || evaluation_abandoned_);
}

void Run::Impl::finish() {
  require_running("finish");
  if (getpid() != process_) return;
  evaluating_.reset();
  try {
    if (state_.logged_step < state_.progress.step && !interrupted_) log();
    on_first_rank("finish", [&] {
      await_checkpoint();
      return "";
    });
  } catch (const Error&) {
    abort();
    throw;
  }
  const bool unlimited = options_.epochs == 0 && options_.steps == 0;
  end(left_undone() ? "interrupted" : finished() || unlimited ? "finished" : "unfinished");
  // A launcher stops all ranks once one exits, so none may leave before the sinks have closed.
  exchange("finish");
}

void Run::Impl::abort() {
  if (phase_ == Phase::kRunning && getpid() != process_) return;
  if (phase_ != Phase::kRunning) {
    store_.reset();
    return;
  }
  evaluating_.reset();
  try {
    await_checkpoint();
  } catch (const Error& error) {
    warn(error.what());
  }
  end("failed");
}

void Run::Impl::end(const char* status) {
  phase_ = Phase::kEnded;
  audience_.mark(state_.marks);  // For a later state().
  Event ended = event(Kind::kRunEnd);
  ended.text = status;
  // Hooks often hold their run. Letting go of them and of the lock cannot wait for a destructor.
  const std::unique_ptr<CheckpointStore> store = std::move(store_);
  detail::Audience audience = std::exchange(audience_, {});
  deferred_.clear();
  audience.tell(ended);
}

void Run::Impl::warn(const std::string& text) {
  Event warning = event(Kind::kWarning);
  warning.text = text;
  tell(warning);
}

void Run::Impl::warn_once(const std::string& text) {
  if (warned_.insert(text).second) warn(text);
}

void Run::Impl::note_inexact(const std::string& reason) {
  if (std::ranges::count(inexact_, reason) > 0) return;
  inexact_.push_back(reason);
  warn("this resume is not exact: " + reason);
}

}  // namespace boresight
