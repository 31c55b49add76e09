#include "boresight/cli/outputs.h"

#include "boresight/image/picture_file.h"

namespace boresight::detail {

InputGuard inputs_of(const Invocation& call, const std::string& output,
                     std::initializer_list<const char*> datasets) {
  InputGuard inputs;
  inputs.add_kind(is_picture_file);
  for (const auto& [name, values] : call.given) {
    for (const std::string& value : values) {
      std::error_code ignored;
      if (name != output && std::filesystem::is_regular_file(value, ignored)) inputs.add(value);
    }
  }
  for (const char* name : datasets) {
    for (const std::string& value : call.all(name)) inputs.add(value);
  }
  return inputs;
}

std::filesystem::path checked_output(const Invocation& call, const std::string& output,
                                     std::initializer_list<const char*> datasets) {
  std::filesystem::path path = call.text(output);
  require_output_file(path, inputs_of(call, output, datasets));
  return path;
}

}  // namespace boresight::detail
