// history.jsonl: a line of JSON for each log, epoch, evaluation and warning, at full precision.
#include <fcntl.h>

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/train/sinks/log_file.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {
namespace {

// Lines about steps that a resume repeats move to another file, so that none is lost.
uint64_t set_aside_after(const File& file, uint64_t mark, const std::filesystem::path& aside) {
  const uint64_t size = file.size();
  uint64_t kept = std::min(mark, size);
  for (char last = 0; kept > 0; --kept) {  // A power cut may have torn a line.
    file.read_at(kept - 1, {&last, 1});
    if (last == '\n') break;
  }
  std::string rest(size - kept, '\0');
  file.read_at(kept, rest);
  rest.resize(rest.rfind('\n') + 1);
  if (!rest.empty()) File(aside, O_WRONLY | O_CREAT | O_APPEND).write(rest);
  return kept;
}

class HistoryLog : public Log {
 public:
  HistoryLog(const std::filesystem::path& run, int64_t mark)
      : file_(run / "history.jsonl", mark, [run, mark](const File& file) {
          return set_aside_after(file, mark, run / "history.abandoned");
        }) {}

  Due on(const Event& event) override {
    if (begins_training(event)) file_.open();
    const char* const chart = chart_of(event);
    if (chart == nullptr && event.kind != Event::Kind::kWarning) return {};
    JsonWriter json;
    json.begin_object().key("kind").value(chart ? chart : "warning");
    json.key("step").value(event.progress.step).key("epoch").value(event.progress.epoch);
    json.key("time").value(wall_seconds());
    if (chart == nullptr) json.key("text").value(event.text);
    for (const auto& [name, value] : event.values) json.key(str("{}/{}", chart, name)).value(value);
    file_.append(json.end_object().take() + "\n");
    return {};
  }

  void mark(LogMarks& marks) const override { marks["history"] = file_.size(); }

 private:
  LogFile file_;
};

}  // namespace

std::shared_ptr<Log> make_history(const std::filesystem::path& run, const LogMarks& marks) {
  return std::make_shared<HistoryLog>(run, mark_of(marks, "history"));
}

}  // namespace boresight::detail
