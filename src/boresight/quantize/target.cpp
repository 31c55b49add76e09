#include "boresight/quantize/target.h"

#include <fcntl.h>

#include <algorithm>

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool is_mnn_file(const std::filesystem::path& path) { return path.extension() == ".mnn"; }

void check_files(const Target& target, const std::filesystem::path& model,
                 const std::filesystem::path& out) {
  if (model.empty() && target.backend != "torch")
    fail("the {} backend takes a file; export the module to ONNX first", target.backend);
  if (!model.empty() && target.backend == "torch") {
    fail("{}: the torch backend takes a module, not a file; call boresight.quantize from Python",
         printable(model.string()));
  }
  if (is_mnn_file(model) && target.backend != "mnn")
    fail("{}: only the mnn backend reads MNN files", printable(model.string()));
  if (is_mnn_file(out) != (target.backend == "mnn")) {
    fail("{}: the {} backend's output {} end in .mnn", printable(out.string()), target.backend,
         is_mnn_file(out) ? "must not" : "must");
  }
  if (!model.empty()) (void)File(model, O_RDONLY);
}

}  // namespace

Target choose_target(const Target& asked, const std::filesystem::path& model,
                     const std::filesystem::path& out) {
  const std::vector<Target> supported = {{"onnxruntime", "cpu"}, {"mnn", "arm"}, {"torch", "cpu"}};
  Target wanted = asked;
  if (wanted.backend.empty()) {
    const bool mnn = is_mnn_file(model) || is_mnn_file(out) || asked.device == "arm";
    wanted.backend = model.empty() ? "torch" : mnn ? "mnn" : "onnxruntime";
  }
  std::vector<std::string> pairs;
  for (const Target& target : supported) {
    if (target.backend == wanted.backend &&
        (wanted.device.empty() || target.device == wanted.device)) {
      check_files(target, model, out);
      return target;
    }
    pairs.push_back(str("{} on {}", target.backend, target.device));
  }
  fail("backend {}{} is not supported; the supported pairs are {}", quote(wanted.backend),
       wanted.device.empty() ? "" : " on device " + quote(wanted.device), joined(pairs));
}

Cpu parse_cpu(std::string_view cpuinfo) {
  Cpu cpu{"unknown", {}};
  for (const std::string& line : split(cpuinfo, '\n')) {
    const size_t start = line.find(": ");
    if (start == std::string::npos) continue;
    if (line.starts_with("model name")) cpu.name = line.substr(start + 2);
    if (!line.starts_with("flags") && !line.starts_with("Features")) continue;
    const std::vector<std::string> flags = split(line.substr(start + 2), ' ');
    for (const char* feature : {"sse4_1", "avx2", "avx512bw", "avx_vnni", "avx512_vnni", "amx_int8",
                                "asimd", "asimddp", "i8mm", "sve", "sme"}) {
      if (std::ranges::count(flags, feature) > 0) cpu.features.emplace_back(feature);
    }
    break;
  }
  return cpu;
}

Cpu this_cpu() {
  try {
    return parse_cpu(File("/proc/cpuinfo", O_RDONLY).read_rest());
  } catch (const FileError&) {
    return parse_cpu({});
  }
}

}  // namespace boresight::detail
