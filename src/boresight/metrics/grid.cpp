#include "boresight/metrics/grid.h"

namespace boresight::detail {

std::vector<double> linspace(double first, double last, size_t count) {
  std::vector<double> values(count, last);
  const double step = (last - first) / static_cast<double>(count - 1);
  for (size_t i = 0; i + 1 < count; ++i) values[i] = static_cast<double>(i) * step + first;
  return values;
}

}  // namespace boresight::detail
