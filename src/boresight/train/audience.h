// Everyone who hears a run's events: its hooks, then its sinks.
#pragma once

#include <memory>

#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {

class Audience {
 public:
  void add_hook(std::shared_ptr<Hook> hook, int order);
  void add_sink(std::shared_ptr<Hook> sink, std::string name);
  /// Puts the run's own logs before any other sink, each cut back to its mark.
  void open_logs(const std::filesystem::path& folder, const RunOptions& options,
                 const RunState& state);
  void mark(LogMarks& marks) const;

  /// Whether anyone hears of each step. The run's own logs do not.
  [[nodiscard]] bool wants_steps() const { return !hooks_.empty() || sinks_.size() > logs_.size(); }

  /// Returns all that the hooks ask for.
  Due tell(const Event& event);

 private:
  struct Sink {
    std::shared_ptr<Hook> hook;
    std::string name;
    bool failed = false;
  };
  void guard(Sink& sink, const Progress& progress, const std::function<void()>& action);

  std::vector<std::pair<int, std::shared_ptr<Hook>>> hooks_;
  std::vector<std::shared_ptr<Sink>> sinks_;
  std::vector<std::shared_ptr<Log>> logs_;
};

}  // namespace boresight::detail
