// The `boresight` command, shared by the native program and the Python package.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "boresight/cli/extensions.h"

namespace boresight::detail {

/// Returns the exit status: 0 done, 1 a gate was missed, 2 bad input or usage.
/// `arguments` leaves out the program's name.
int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
            const Extensions& extensions = {});

}  // namespace boresight::detail
