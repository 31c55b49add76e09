#include <charconv>

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {
namespace {

Shard shard_option(const Invocation& call) {
  const std::string text = call.text("--shard", "0/1");
  const char* const end = text.data() + text.size();
  Shard shard;
  auto read = std::from_chars(text.data(), end, shard.index);
  const bool has_slash = read.ec == std::errc() && *read.ptr == '/';
  if (has_slash) read = std::from_chars(read.ptr + 1, end, shard.count);
  if (!has_slash || read.ec != std::errc() || read.ptr != end || shard.index >= shard.count) {
    fail("--shard is {}; give I/N, with I from 0 to N - 1, as in 0/8", quote(text));
  }
  return shard;
}

// A shard's own scores would mean nothing, so it only says what it wrote.
int save_shard(const Invocation& call) {
  const Shard shard = shard_option(call);
  if (!call.has("--save-state")) fail("--shard needs --save-state FILE, for `boresight merge`");
  if (call.has("--fail-under")) fail("a shard has no scores; give --fail-under to `merge`");
  if (call.has("--interval")) fail("a shard has no scores; give --interval to `eval`, unsharded");
  if (slice_by_from(call)) fail("a shard has no scores; give --by to `eval`, unsharded");
  const Evaluator evaluator(call.text("GT"), settings_from(call), call.threads);
  Evaluation::of(evaluator).add_file(call.text("DT"), shard);
  const std::string state = call.text("--save-state");
  write_file(state, evaluator.to_bytes());
  if (call.json) {
    JsonWriter json;
    json.begin_object().key("shard").value(shard.index).key("shards").value(shard.count);
    call.out << json.key("state").value(state).end_object().take() << '\n';
  } else {
    call.out << str("Saved shard {}/{} to {}.\n", shard.index, shard.count, printable(state));
  }
  return kExitDone;
}

int score_results(const Invocation& call) {
  if (call.has("--save-state")) checked_output(call, "--save-state", {".state"}, {"GT", "DT"});
  if (call.has("--shard")) return save_shard(call);
  Evaluator evaluator(call.text("GT"), settings_from(call), call.threads);
  evaluator.add_file(call.text("DT"));
  if (call.has("--save-state")) write_file(call.text("--save-state"), evaluator.to_bytes());
  return print_scores(call, evaluator, Missing::kWarn);
}

}  // namespace

Command eval_command() {
  return {
      "eval", "Score results against ground truth",
      with_setting_flags(with_interval_flags(with_slice_flags(with_output_flags(
          {{"GT", Parameter::kRequired, "The ground truth"},
           {"DT", Parameter::kRequired, "The results"},
           {"--shard", Parameter::kOptional, "Match only the Ith of N shares, from 0", "I/N"},
           {"--save-state", Parameter::kOptional, "Write the matches, for `merge`", "FILE"}})))),
      score_results};
}

}  // namespace boresight::detail
