#include "boresight/analysis/compare.h"

#include "boresight/cli/scoring.h"

namespace boresight::detail {
namespace {

int run_compare(const Invocation& call) {
  const BootstrapOptions options = bootstrap_from(call);
  Evaluator evaluator(call.text("GT"), settings_from(call), call.threads);
  evaluator.add_file(call.text("DT_A"));
  const Evaluator first = Evaluator::from_bytes(evaluator.to_bytes(), call.threads);
  evaluator.reset();
  evaluator.add_file(call.text("DT_B"));
  const Comparison result = compare(first, evaluator, options);
  print_warnings(call, result.warnings);
  call.out << (call.json ? result.to_json() + '\n' : result.table());
  return kExitDone;
}

}  // namespace

Command compare_command() {
  return {"compare", "Tell whether the change between two sets of results is more than noise",
          with_setting_flags(
              with_bootstrap_flags({{"GT", Parameter::kRequired, "The ground truth"},
                                    {"DT_A", Parameter::kRequired, "The results before"},
                                    {"DT_B", Parameter::kRequired, "The results after"}})),
          run_compare};
}

}  // namespace boresight::detail
