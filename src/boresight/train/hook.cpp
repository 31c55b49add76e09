#include "boresight/train/hook.h"

namespace boresight {

std::optional<double> Event::value(std::string_view name) const {
  for (const Scalar& scalar : values) {
    if (scalar.name == name) return scalar.value;
  }
  return std::nullopt;
}

const char* name_of(Mode mode) {
  static constexpr const char* kNames[] = {"train", "eval", "test"};
  return kNames[static_cast<int>(mode)];
}

const char* name_of(Event::Kind kind) {
  static constexpr const char* kNames[] = {"run_begin",  "run_end",    "epoch_begin", "epoch_end",
                                           "step_begin", "step_end",   "log",         "scores",
                                           "image",      "checkpoint", "warning"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace boresight
