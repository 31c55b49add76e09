#include "boresight/cli/outputs.h"

#include "boresight/core/text.h"
#include "boresight/dataset/format.h"
#include "boresight/formats/labelme.h"
#include "boresight/image/picture_file.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {

namespace {

// Whether `file` is one of the JSON files that a dataset's folder is made of.
bool is_json_of(const std::filesystem::path& folder, const std::filesystem::path& file) {
  std::error_code ignored;
  if (!is_directory(folder, ignored) || !is_regular_file(file, ignored)) return false;
  const std::filesystem::path target = canonical(file);
  if (*target.lexically_relative(canonical(folder)).begin() == ".." ||
      target.extension() != ".json")
    return false;
  return is_labelme_file(target) ||
         (format_of(Location(folder)).streams && !holds_results(target, {}));
}

}  // namespace

InputGuard inputs_of(const Invocation& call, const std::string& output,
                     std::initializer_list<const char*> datasets) {
  InputGuard inputs;
  inputs.add_kind(is_picture_file);
  inputs.add_kind(has_video_suffix);
  for (const auto& [name, values] : call.given) {
    for (const std::string& value : values) {
      std::error_code ignored;
      if (name != output && std::filesystem::is_regular_file(value, ignored)) inputs.add(value);
    }
  }
  for (const char* name : datasets) {
    for (const std::string& value : call.all(name)) {
      inputs.add(value);
      if (is_json_of(value, call.text(output))) inputs.add(call.text(output));
    }
  }
  return inputs;
}

std::filesystem::path checked_output(const Invocation& call, const std::string& output,
                                     const std::vector<std::string>& suffixes,
                                     std::initializer_list<const char*> datasets) {
  require_output_file(call.text(output), inputs_of(call, output, datasets));
  return call.output(output, suffixes);
}

void require_different_outputs(const Invocation& call, const std::string& one,
                               const std::string& other) {
  if (!call.has(one) || !call.has(other)) return;
  const auto place = [&](const std::string& name) {
    return weakly_canonical(std::filesystem::absolute(call.text(name)));
  };
  if (place(one) == place(other))
    fail("{} and {} are both {}; give each its own file", one, other, printable(call.text(one)));
}

}  // namespace boresight::detail
