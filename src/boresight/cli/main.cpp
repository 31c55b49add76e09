#include <iostream>

#include "boresight/cli/cli.h"
#include "boresight/core/scores.h"

int main(int argc, char** argv) {
  boresight::defer_curves();
  return boresight::detail::run_cli({argv + 1, argv + argc}, std::cout, std::cerr);
}
