#include "boresight/dataset/convert.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"

namespace boresight::detail {
namespace {

int run_convert(const Invocation& call) {
  const Settings settings = settings_from(call, convert_settings());
  const std::string out = call.text("OUT");
  const std::string format = output_format(out, settings);
  if (format == "coco") {
    checked_output(call, "OUT", {".json"}, {"IN", "--gt"});
  } else if (format != "yolo" || !is_yaml(out)) {
    require_creatable(call.output("OUT", {}), true);
  }
  const Converted done = convert(call.text("IN"), out, settings, call.threads);
  const char* const kind = done.results ? "results" : "ground truth";
  print_notes(call, done.notes);
  print_warnings(call, done.warnings);
  if (call.json) {
    JsonWriter json;
    json.begin_object().key("kind").value(kind).key("format").value(format);
    json.key("images").value(done.images).key("records").value(done.records);
    json.key("splits").array(done.splits).key("warnings").array(done.warnings);
    call.out << json.key("notes").array(done.notes).end_object().take() << '\n';
  } else {
    call.err << str("Wrote {}: {}, {} in {}{}\n", printable(out), kind,
                    counted(done.records, "record"), counted(done.images, "image"),
                    done.splits.empty() ? "" : str(" ({})", joined(done.splits)));
  }
  return kExitDone;
}

}  // namespace

Command convert_command() {
  return {"convert", "Write COCO, YOLO or Pascal VOC from any of them, LabelMe or CVAT",
          with_flags_for(convert_settings(),
                         {{"IN", Parameter::kRequired, "Ground truth or results"},
                          {"OUT", Parameter::kRequired, "The file or the folder to write"}}),
          run_convert};
}

}  // namespace boresight::detail
