#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {
namespace {

int merge_states(const Invocation& call) {
  std::optional<Evaluation> merged;
  for (const std::string& file : call.all("STATE")) {
    State state = read_state(read_file(file), printable(file));
    if (merged) {
      merged->merge(std::move(state));
    } else {
      merged.emplace(std::move(state), call.threads);
    }
  }
  return print_scores(call, merged->compute(Missing::kError));
}

}  // namespace

Command merge_command() {
  return {"merge", "Score the shards that `eval --shard I/N --save-state FILE` wrote",
          with_output_flags({{"STATE", Parameter::kOneOrMore, "Every shard's file, in any order"}}),
          merge_states};
}

}  // namespace boresight::detail
