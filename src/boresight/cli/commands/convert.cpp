#include "boresight/eval/convert.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

int run_convert(const Invocation& call) {
  const Converted done = convert(call.text("IN"), checked_output(call, "OUT", {"IN", "--gt"}),
                                 settings_from(call, convert_settings()), call.threads);
  const char* const kind = done.results ? "results" : "ground truth";
  print_warnings(call, done.warnings);
  if (call.json) {
    JsonWriter json;
    json.begin_object()
        .key("kind")
        .value(kind)
        .key("images")
        .value(done.images)
        .key("records")
        .value(done.records);
    call.out << json.key("warnings").array(done.warnings).end_object().take() << '\n';
  } else {
    call.err << str("Wrote {}: {}, {} in {}\n", printable(call.text("OUT")), kind,
                    counted(done.records, "record"), counted(done.images, "image"));
  }
  return kExitDone;
}

}  // namespace

Command convert_command() {
  return {
      "convert", "Write COCO JSON from YOLO, Pascal VOC, JSON Lines or gzip",
      with_flags_for(convert_settings(), {{"IN", Parameter::kRequired, "Ground truth or results"},
                                          {"OUT", Parameter::kRequired, "The file to write"}}),
      run_convert};
}

}  // namespace boresight::detail
