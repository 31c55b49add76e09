#include "boresight/distance/envelope.h"

#include <cmath>

namespace boresight::detail {

void Envelope::relax(float* line, size_t length, double spacing) {
  sites_.resize(length + 3);
  Site* const first = sites_.data();
  const double unit = spacing * spacing;

  // A run of one side never looks past its ends, where the other side is at hand.
  for (size_t start = 0, end = 0; start < length; start = end) {
    const bool inside = line[start] < 0;
    const double sign = inside ? -1 : 1;
    const double to_steps = sign / unit;
    Site* top = first;
    const auto add = [&](double position, double cost) {
      const double height = position * position + cost;
      while (top - first >= 2 &&
             (top[-1].height - top[-2].height) * (position - top[-1].position) >=
                 (height - top[-1].height) * (top[-1].position - top[-2].position)) {
        --top;
      }
      *top++ = {position, cost, height};
    };
    double x = 0;  // From the run's start.
    if (start > 0) add(-1, 0);
    for (; end < length && (line[end] < 0) == inside; ++end, ++x) {
      if (!std::isinf(line[end])) add(x, line[end] * to_steps);
    }
    if (end < length) add(x, 0);
    if (top == first) continue;

    *top = {0, HUGE_VAL, HUGE_VAL};  // Never the better one, so the search below needs no bound.
    const Site* site = first;
    x = 0;
    for (size_t i = start; i < end; ++i, ++x) {
      while (site[1].height - site[0].height < 2 * x * (site[1].position - site[0].position))
        ++site;
      const double offset = x - site->position;
      line[i] = static_cast<float>((offset * offset + site->cost) * (sign * unit));
    }
  }
}

}  // namespace boresight::detail
