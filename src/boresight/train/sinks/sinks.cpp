#include "boresight/train/sinks/sinks.h"

#include <chrono>

namespace boresight::detail {

const char* chart_of(const Event& event) {
  if (event.kind == Event::Kind::kScores) return name_of(event.mode);
  if (event.mode != Mode::kTrain || event.values.empty()) return nullptr;
  if (event.kind == Event::Kind::kEpochEnd) return "epoch";
  return event.kind == Event::Kind::kLog ? "train" : nullptr;
}

int64_t mark_of(const LogMarks& marks, const std::string& name) {
  return marks.contains(name) ? marks.at(name) : 0;
}

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace boresight::detail
