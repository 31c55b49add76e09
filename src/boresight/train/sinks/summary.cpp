// run.json: where the run stands, for `boresight runs`. Resuming never reads it.
#include <fcntl.h>

#include "boresight/core/file.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {
namespace {

class SummaryLog : public Log {
 public:
  SummaryLog(const std::filesystem::path& run, const RunState& state)
      : file_(run / "run.json"), id_(state.id), config_(state.config) {}

  Due on(const Event& event) override {
    using Kind = Event::Kind;
    const bool training = event.mode == Mode::kTrain;
    const bool ends = training && event.kind == Kind::kRunEnd;
    const bool stale = training && event.kind == Kind::kLog && wall_seconds() - written_ > 1;
    if (!begins_training(event) && !ends && !stale && event.kind != Kind::kScores) return {};
    written_ = wall_seconds();
    JsonWriter json;
    json.begin_object().key("version").value(1).key("id").value(id_);
    json.key("status").value(ends ? event.text : "running").key("time").value(written_);
    write_progress(json, event.progress);
    json.key("config").raw(config_).end_object();
    // Not synced: that could wait for a large checkpoint, and nothing here is needed to resume.
    const std::filesystem::path temporary = file_.native() + ".tmp";
    File(temporary, O_WRONLY | O_CREAT | O_TRUNC).write(json.take() + "\n");
    std::filesystem::rename(temporary, file_);
    return {};
  }

 private:
  std::filesystem::path file_;
  std::string id_;
  std::string config_;
  double written_ = 0;
};

}  // namespace

std::shared_ptr<Log> make_summary(const std::filesystem::path& run, const RunState& state) {
  return std::make_shared<SummaryLog>(run, state);
}

}  // namespace boresight::detail
