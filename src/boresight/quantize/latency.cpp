#include "boresight/quantize/latency.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "boresight/core/interrupt.h"
#include "boresight/quantize/reference.h"

namespace boresight::detail {

namespace {

using TurnClock = std::chrono::steady_clock;

struct Turn {
  double wall_ms = 1e300;
  double cpu = 1e300;
};

// The best of three, since the first run finds the caches full of the other network.
Turn take_turn(Backend& backend, const NetworkBatch& batch) {
  Turn best;
  for (int run = 0; run < 3; ++run) {
    check_interrupt();
    const std::vector<Tensor> inputs = copies_of(batch.inputs);
    const std::clock_t cpu_start = std::clock();
    const auto start = TurnClock::now();
    (void)backend.run_inputs(inputs);
    const std::chrono::duration<double, std::milli> wall = TurnClock::now() - start;
    best.wall_ms = std::min(best.wall_ms, wall.count() / batch.images);
    best.cpu = std::min<double>(best.cpu, std::clock() - cpu_start + 1);
  }
  return best;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

Latencies time_networks(Backend& first, Backend& second, const NetworkBatch& batch) {
  std::vector<double> firsts;
  std::vector<double> seconds;
  std::vector<double> ratios;
  const auto enough = TurnClock::now() + std::chrono::seconds(kTimingSeconds);
  while (ratios.size() < 3 || (ratios.size() < 25 && TurnClock::now() < enough)) {
    const Turn a = take_turn(first, batch);
    const Turn b = take_turn(second, batch);
    firsts.push_back(a.wall_ms);
    seconds.push_back(b.wall_ms);
    ratios.push_back(b.cpu / a.cpu);
  }
  return {median_of(firsts), median_of(seconds), median_of(ratios)};
}

}  // namespace boresight::detail
