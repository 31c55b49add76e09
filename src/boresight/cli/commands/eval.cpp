#include "boresight/cli/scoring.h"
#include "boresight/eval/evaluator.h"

namespace boresight::detail {

Command eval_command() {
  return {"eval", "Score results against ground truth",
          with_setting_flags(with_output_flags({{"GT", Parameter::kRequired, "The ground truth"},
                                                {"DT", Parameter::kRequired, "The results"}})),
          [](const Invocation& call) {
            return print_scores(call, evaluate(call.text("GT"), call.text("DT"),
                                               settings_from(call), call.threads));
          }};
}

}  // namespace boresight::detail
