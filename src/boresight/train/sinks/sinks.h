// The logs that a run writes itself. Each opens its files on kRunBegin, cut back to `marks`.
#pragma once

#include <memory>

#include "boresight/train/run.h"
#include "boresight/train/state.h"

namespace boresight::detail {

class Log : public Hook {
 public:
  /// Records how much has been written, for a checkpoint.
  virtual void mark(LogMarks& /*marks*/) const {}
};

[[nodiscard]] std::shared_ptr<Log> make_console(const RunOptions& options);
[[nodiscard]] std::shared_ptr<Log> make_summary(const std::filesystem::path& run,
                                                const RunState& state);
[[nodiscard]] std::shared_ptr<Log> make_history(const std::filesystem::path& run,
                                                const LogMarks& marks);
[[nodiscard]] std::shared_ptr<Log> make_tensorboard(const std::filesystem::path& run,
                                                    const LogMarks& marks);
[[nodiscard]] std::shared_ptr<Log> make_visualdl(const std::filesystem::path& run,
                                                 const LogMarks& marks);

/// The group that an event's values are charted in: "train", "epoch", "eval" or "test". Null if
/// they are not charted.
[[nodiscard]] const char* chart_of(const Event& event);

[[nodiscard]] inline bool begins_training(const Event& event) {
  return event.kind == Event::Kind::kRunBegin && event.mode == Mode::kTrain;
}

/// 0 if there is no such mark.
[[nodiscard]] int64_t mark_of(const LogMarks& marks, const std::string& name);

/// Since 1970.
[[nodiscard]] double wall_seconds();

}  // namespace boresight::detail
