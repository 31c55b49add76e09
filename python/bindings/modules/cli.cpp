#include "boresight/cli/cli.h"

#include <iostream>

#include "bindings/backends.h"
#include "bindings/communicator.h"
#include "bindings/quantizers.h"

namespace boresight::python {

namespace {

detail::Extensions python_extensions() {
  detail::Extensions extensions;
  extensions.open_backend = [](const std::string& backend, const std::filesystem::path& model,
                               const BackendOptions& options) {
    const Locked locked;
    const nb::object open = nb::module_::import_("boresight._backends").attr("open_backend");
    return to_backend(open(model, "backend"_a = backend, "provider"_a = options.provider,
                           "threads"_a = options.threads));
  };
  extensions.join_ranks = [] {
    const Locked locked;
    const nb::object join = nb::module_::import_("boresight.torch").attr("init_distributed");
    return std::make_shared<PythonCommunicator>(join("backend"_a = "gloo"));
  };
  extensions.make_quantizer = [](const std::string& backend, const std::filesystem::path& model,
                                 int threads) {
    const Locked locked;
    const nb::object make = nb::module_::import_("boresight._quantize").attr("make_quantizer");
    return to_quantizer(make(backend, model, threads));
  };
  return extensions;
}

}  // namespace

void bind_cli(nb::module_& module) {
  // Bytes, for a file's name need not be UTF-8.
  module.def(
      "run_cli",
      [](const std::vector<nb::bytes>& encoded) {
        std::vector<std::string> arguments;
        arguments.reserve(encoded.size());
        for (const nb::bytes& argument : encoded)
          arguments.emplace_back(argument.c_str(), argument.size());
        const Unlocked unlocked;
        return detail::run_cli(arguments, std::cout, std::cerr, python_extensions());
      },
      "arguments"_a);
}

}  // namespace boresight::python
