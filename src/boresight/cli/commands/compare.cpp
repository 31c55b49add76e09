#include "boresight/analysis/compare.h"

#include "boresight/analysis/members.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/json_writer.h"

namespace boresight::detail {
namespace {

int run_compare(const Invocation& call) {
  const BootstrapOptions options = bootstrap_from(call);
  const std::optional<SliceBy> by = slice_by_from(call);
  Evaluator evaluator(call.text("GT"), settings_from(call), call.threads);
  evaluator.add_file(call.text("DT_A"));
  const Evaluator first = Evaluator::from_bytes(evaluator.to_bytes(), call.threads);
  evaluator.reset();
  evaluator.add_file(call.text("DT_B"));
  const Slices parts = by ? compare_slices(first, evaluator, *by, options) : Slices();
  Comparison result = compare(first, evaluator, options);
  std::ranges::copy(parts.warnings, std::back_inserter(result.warnings));
  print_warnings(call, result.warnings);
  JsonWriter json;
  write_members(json.begin_object(), result);
  if (by) json.key("slices").raw(parts.to_json());
  call.out << (call.json ? json.end_object().take() + '\n'
                         : result.table() + (by ? '\n' + parts.table() : ""));
  return kExitDone;
}

}  // namespace

Command compare_command() {
  return {"compare", "Tell whether the change between two sets of results is more than noise",
          with_setting_flags(with_bootstrap_flags(
              with_slice_flags({{"GT", Parameter::kRequired, "The ground truth"},
                                {"DT_A", Parameter::kRequired, "The results before"},
                                {"DT_B", Parameter::kRequired, "The results after"}}))),
          run_compare};
}

}  // namespace boresight::detail
