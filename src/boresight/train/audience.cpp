#include "boresight/train/audience.h"

#include <algorithm>
#include <utility>

#include "boresight/core/text.h"

namespace boresight::detail {

void Audience::add_hook(std::shared_ptr<Hook> hook, int order) {
  const auto place =
      std::ranges::find_if(hooks_, [&](const auto& other) { return other.first > order; });
  hooks_.emplace(place, order, std::move(hook));
}

void Audience::add_sink(std::shared_ptr<Hook> sink, std::string name) {
  sinks_.push_back(std::make_shared<Sink>(std::move(sink), std::move(name)));
}

void Audience::open_logs(const std::filesystem::path& folder, const RunOptions& options,
                         const RunState& state) {
  const auto add = [&](std::shared_ptr<Log> log, const char* name) {
    sinks_.insert(sinks_.begin() + std::ssize(logs_), std::make_shared<Sink>(log, name));
    logs_.push_back(std::move(log));
  };
  add(make_console(options), "the console");
  add(make_summary(folder, state), "run.json");
  if (options.history) add(make_history(folder, state.marks), "the history");
  if (options.tensorboard) add(make_tensorboard(folder, state.marks), "TensorBoard");
  if (options.visualdl) add(make_visualdl(folder, state.marks), "VisualDL");
}

void Audience::mark(LogMarks& marks) const {
  for (const auto& log : logs_) log->mark(marks);
}

void Audience::guard(Sink& sink, const Progress& progress, const std::function<void()>& action) {
  std::string problem;
  try {
    return action();
  } catch (const std::runtime_error& error) {
    problem = error.what();
  } catch (const std::logic_error& error) {
    problem = error.what();
  }
  if (std::exchange(sink.failed, true)) return;
  tell({.kind = Event::Kind::kWarning,
        .progress = progress,
        .text = str("logging to {} failed, and training goes on: {}", sink.name, problem)});
}

Due Audience::tell(const Event& event) {
  Due asked;
  std::exception_ptr thrown;  // Held back, so that the logs still get the event, and can close.
  try {
    // Both loops go over copies, for a hook may add another.
    for (const auto& [order, hook] : std::vector(hooks_)) {
      const Due due = hook->on(event);
      asked = {asked.evaluate || due.evaluate, asked.save || due.save, asked.stop || due.stop};
    }
  } catch (...) {
    thrown = std::current_exception();
  }
  for (const auto& sink : std::vector(sinks_)) {
    guard(*sink, event.progress, [&] { sink->hook->on(event); });
  }
  if (thrown) std::rethrow_exception(thrown);
  return asked;
}

}  // namespace boresight::detail
