#include <cstdlib>
#include <iostream>

#include "boresight/formats/json_oracle.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string problem = boresight::detail::disagreement_with_simdjson({data, size});
  if (problem.empty()) return 0;
  std::cerr << problem << '\n';
  std::abort();
}
