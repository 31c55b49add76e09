#include "boresight/cli/cli.h"

#include <iostream>

#include "bindings/support.h"

namespace boresight::python {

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
        return detail::run_cli(arguments, std::cout, std::cerr);
      },
      "arguments"_a);
}

}  // namespace boresight::python
