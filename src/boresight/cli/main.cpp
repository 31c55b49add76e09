#include <iostream>

#include "boresight/cli/cli.h"

int main(int argc, char** argv) {
  return boresight::detail::run_cli({argv + 1, argv + argc}, std::cout, std::cerr);
}
