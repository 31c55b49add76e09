// A curve is decided at its hits. So each lane's hits and false alarms become bit strings along the
// ranking, and the false alarms between two hits are counted 64 at a time.
#include "boresight/metrics/grid_curves.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/sum.h"
#include "boresight/metrics/ranking.h"

namespace boresight::detail {
namespace {

using BitSquare = std::array<uint64_t, 64>;

template <size_t kStep = 32, uint64_t kMask = 0xFFFFFFFF>
void transpose_bits(BitSquare& rows) {
  for (size_t block = 0; block < 64; block += 2 * kStep) {
    for (size_t i = 0; i < kStep; ++i) {
      const uint64_t differing = (rows[block + i] >> kStep ^ rows[block + i + kStep]) & kMask;
      rows[block + i] ^= differing << kStep;
      rows[block + i + kStep] ^= differing;
    }
  }
  if constexpr (kStep > 1) transpose_bits<kStep / 2, kMask ^ kMask << kStep / 2>(rows);
}

// Inline: std::popcount is a library call in code for any x86-64.
uint64_t count_bits(uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
  return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56;
}

double* allocate_array(Array& array, std::vector<size_t> shape) {
  auto values = std::make_shared<Column<double>>(
      std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()));
  array = {std::move(shape), *values, values};
  return values->data();
}

struct CurveTargets {
  double* precision;
  double* scores;
  double* recall;
  size_t categories;
};

// The curves of one range and cap. Either is empty if no metric needs it.
struct CellCurves {
  Column<double> precision;  // [category, threshold, recall threshold]
  Column<double> recall;     // [category, threshold]
};

// `at(row, category)` gives a value, where a row is a threshold's point.
std::optional<double> mean_of_defined(const Grid& grid, const GridSlice& slice, size_t categories,
                                      size_t points, const auto& at) {
  std::vector<uint32_t> all(slice.categories ? 0 : categories);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<uint32_t>& chosen = slice.categories ? *slice.categories : all;
  Column<double> defined(grid.thresholds.size() * points * chosen.size());
  size_t count = 0;
  for (size_t threshold = 0; threshold < grid.thresholds.size(); ++threshold) {
    if (slice.threshold && *slice.threshold != grid.thresholds[threshold]) continue;
    for (size_t row = threshold * points; row < (threshold + 1) * points; ++row) {
      for (const uint32_t category : chosen) {
        defined[count] = at(row, category);
        count += defined[count] > -1 ? 1 : 0;
      }
    }
  }
  if (count == 0) return std::nullopt;
  return pairwise_sum({defined.data(), count}) / static_cast<double>(count);
}

// One thread's buffers.
class CurveDrawer {
 public:
  explicit CurveDrawer(const Grid& grid)
      : grid_(grid), cells_(grid.ranges.size() * grid.caps.size()) {}

  void draw(Ranking& ranking, size_t category, const CurveTargets& out) {
    prepare(ranking, category);
    const size_t points = grid_.recall_thresholds.size();
    for (size_t threshold = 0; threshold < grid_.thresholds.size(); ++threshold) {
      double* const recall = out.recall + (threshold * out.categories + category) * cells_;
      std::fill_n(recall, cells_, -1);
      precision_.assign(points * cells_, -1);
      scores_.assign(points * cells_, -1);
      for (size_t cell = 0; cell < cells_; ++cell) {
        const size_t range = cell / grid_.caps.size();
        const size_t lane = grid_.lane(range, threshold);
        if (ranking.objects(category, lane) == 0) continue;
        trace(lane, cell % grid_.caps.size());
        recall[cell] =
            static_cast<double>(hits_) / static_cast<double>(ranking.objects(category, lane));
        sample(needed_[range], cell);
      }
      for (size_t point = 0; point < points; ++point) {
        const size_t at = ((threshold * points + point) * out.categories + category) * cells_;
        std::copy_n(&precision_[point * cells_], cells_, out.precision + at);
        std::copy_n(&scores_[point * cells_], cells_, out.scores + at);
      }
    }
  }

  // Only the cells that have room in `out`. Each category's values lie together.
  void draw(Ranking& ranking, size_t category, std::span<CellCurves> out) {
    prepare(ranking, category);
    const size_t points = grid_.recall_thresholds.size();
    for (size_t cell = 0; cell < cells_; ++cell) {
      auto& [precision, recall] = out[cell];
      const size_t range = cell / grid_.caps.size();
      for (size_t threshold = 0; !recall.empty() && threshold < grid_.thresholds.size();
           ++threshold) {
        const size_t lane = grid_.lane(range, threshold);
        const size_t curve = category * grid_.thresholds.size() + threshold;
        const auto objects = static_cast<double>(ranking.objects(category, lane));
        if (objects > 0) trace(lane, cell % grid_.caps.size());
        recall[curve] = objects > 0 ? static_cast<double>(hits_) / objects : -1;
        if (precision.empty()) continue;
        double* const values = &precision[curve * points];
        const size_t reached = objects > 0 ? points_reached(needed_[range]) : 0;
        for (size_t point = 0; point < reached; ++point)
          values[point] = curve_[needed_[range][point]].precision;
        std::fill(values + reached, values + points, objects > 0 ? 0 : -1);
      }
    }
  }

 private:
  void prepare(Ranking& ranking, size_t category) {
    needed_.resize(grid_.ranges.size());
    bool any_objects = false;
    for (size_t range = 0; range < grid_.ranges.size(); ++range) {
      const uint64_t objects = ranking.objects(category, grid_.lane(range, 0));
      if (objects > 0) count_needed_hits(objects, needed_[range]);
      any_objects |= objects > 0;
    }
    if (any_objects) make_bit_strings(ranking.sort(category));
  }

  // For each recall threshold, the fewest hits that reach it.
  void count_needed_hits(uint64_t objects, std::vector<uint64_t>& needed) const {
    const auto total = static_cast<double>(objects);
    needed.clear();
    for (const double wanted : grid_.recall_thresholds) {
      auto hits = static_cast<uint64_t>(std::clamp(wanted * total - 1, 0.0, total));
      while (hits <= objects && static_cast<double>(hits) / total < wanted) ++hits;
      needed.push_back(hits);
    }
  }

  void make_bit_strings(std::span<const DetectionOutcome> ranked) {
    ranked_ = ranked;
    blocks_ = words_for(ranked.size());
    const size_t words = words_for(grid_.lanes());
    bits_.resize(2 * words * 64 * blocks_);
    within_cap_.resize(grid_.caps.size() * blocks_);
    for (size_t block = 0; block < blocks_; ++block) {
      const auto outcomes =
          ranked.subspan(64 * block, std::min<size_t>(64, ranked.size() - 64 * block));
      for (size_t i = 64 * (block + 1); i < std::min(64 * (block + 2), ranked.size()); ++i) {
        __builtin_prefetch(ranked[i].data);
      }
      for (size_t word = 0; word < 2 * words; ++word) {  // The hits, then the false alarms.
        BitSquare square{};
        for (size_t i = 0; i < outcomes.size(); ++i) square[i] = outcomes[i].hits()[word];
        transpose_bits(square);
        for (size_t i = 0; i < 64; ++i) bits_[(64 * word + i) * blocks_ + block] = square[i];
      }
      for (size_t cap = 0; cap < grid_.caps.size(); ++cap) {
        uint64_t within = 0;
        for (size_t i = 0; i < outcomes.size(); ++i)
          within |= uint64_t{outcomes[i].rank() < grid_.caps[cap]} << i;
        within_cap_[cap * blocks_ + block] = within;
      }
    }
    if (curve_.size() < ranked.size() + 2) curve_.resize(ranked.size() + 2);
  }

  // curve_[n] is the n-th hit, and curve_[0] the first detection whatever it is.
  void trace(size_t lane, size_t cap) {
    const uint64_t* const hit_bits = bits_.data() + lane * blocks_;
    const uint64_t* const false_bits = hit_bits + bits_.size() / 2;
    const uint64_t* const within = within_cap_.data() + cap * blocks_;
    size_t hits = 0;
    uint64_t false_alarms = 0;
    for (size_t block = 0; block < blocks_; ++block) {
      const uint64_t falses = false_bits[block] & within[block];
      for (uint64_t rest = hit_bits[block] & within[block]; rest != 0; rest &= rest - 1) {
        const auto claimed =
            static_cast<int64_t>(++hits + false_alarms + count_bits(falses & (rest ^ (rest - 1))));
        curve_[hits] = {static_cast<double>(static_cast<int64_t>(hits)) /
                            (static_cast<double>(claimed) + 0x1p-52),
                        64 * block + std::countr_zero(rest)};
      }
      false_alarms += count_bits(falses);
    }
    curve_[0] = {0, 0};
    double best = 0;
    for (size_t n = hits + 1; n-- > 0;)
      curve_[n].precision = best = std::max(best, curve_[n].precision);
    hits_ = hits;
  }

  // As in the reference, a curve ends at the first point that it misses, even in an unsorted grid.
  [[nodiscard]] size_t points_reached(const std::vector<uint64_t>& needed) const {
    if (ranked_.empty()) return 0;
    return std::ranges::find_if(needed, [&](uint64_t hits) { return hits > hits_; }) -
           needed.begin();
  }

  void sample(const std::vector<uint64_t>& needed, size_t cell) {
    const size_t reached = points_reached(needed);
    for (size_t point = 0; point < needed.size(); ++point) {
      const bool ended = point >= reached;
      precision_[point * cells_ + cell] = ended ? 0 : curve_[needed[point]].precision;
      scores_[point * cells_ + cell] = ended ? 0 : ranked_[curve_[needed[point]].place].score();
    }
  }

  struct CurvePoint {
    double precision;
    size_t place;
  };

  const Grid& grid_;
  size_t cells_;
  std::span<const DetectionOutcome> ranked_;
  size_t blocks_ = 0;
  size_t hits_ = 0;
  Column<uint64_t> bits_;
  std::vector<uint64_t> within_cap_;
  std::vector<std::vector<uint64_t>> needed_;
  Column<CurvePoint> curve_;
  std::vector<double> precision_;
  std::vector<double> scores_;
};

}  // namespace

GridCurves accumulate(std::span<const ImageMatches* const> images, size_t categories,
                      const Grid& grid, size_t threads) {
  GridCurves curves;
  const std::vector shape = {grid.thresholds.size(), grid.recall_thresholds.size(), categories,
                             grid.ranges.size(), grid.caps.size()};
  const CurveTargets out{
      allocate_array(curves.precision, shape), allocate_array(curves.scores, shape),
      allocate_array(curves.recall, {shape[0], shape[2], shape[3], shape[4]}), categories};
  std::optional<Ranking> ranking;
  parallel_for(3, threads, [&](size_t task, size_t) {
    if (task == 0) {
      ranking.emplace(images, categories, grid.lanes());
    } else {
      prefault(std::as_bytes((task == 1 ? curves.precision : curves.scores).values));
    }
  });
  std::vector<CurveDrawer> drawers(threads, CurveDrawer(grid));
  parallel_for(categories, threads, [&](size_t category, size_t worker) {
    drawers[worker].draw(*ranking, category, out);
  });
  return curves;
}

std::optional<double> grid_mean(const Array& array, const Grid& grid, const GridSlice& slice) {
  const size_t cells = grid.ranges.size() * grid.caps.size();
  const size_t categories = array.shape[array.shape.size() - 3];
  const size_t points = array.shape.size() == 5 ? array.shape[1] : 1;
  const size_t cell = slice.range * grid.caps.size() + slice.cap;
  return mean_of_defined(grid, slice, categories, points, [&](size_t row, size_t category) {
    return array.values[(row * categories + category) * cells + cell];
  });
}

std::vector<Metric> grid_metrics(std::span<const GridMetric> metrics,
                                 std::span<const ImageMatches* const> images, size_t categories,
                                 const Grid& grid, size_t threads) {
  const size_t curves = categories * grid.thresholds.size();
  std::vector<CellCurves> cells(grid.ranges.size() * grid.caps.size());
  const auto cell_for = [&](const GridMetric& metric) -> CellCurves& {
    return cells[metric.slice.range * grid.caps.size() + metric.slice.cap];
  };
  for (const GridMetric& metric : metrics) {
    cell_for(metric).recall.resize(curves);
    if (metric.is_precision)
      cell_for(metric).precision.resize(curves * grid.recall_thresholds.size());
  }
  Ranking ranking(images, categories, grid.lanes());
  std::vector<CurveDrawer> drawers(threads, CurveDrawer(grid));
  parallel_for(categories, threads, [&](size_t category, size_t worker) {
    drawers[worker].draw(ranking, category, cells);
  });
  std::vector<Metric> values;
  for (const GridMetric& metric : metrics) {
    const CellCurves& cell = cell_for(metric);
    const double* const all = (metric.is_precision ? cell.precision : cell.recall).data();
    const size_t points = metric.is_precision ? grid.recall_thresholds.size() : 1;
    const size_t rows = grid.thresholds.size() * points;
    const auto at = [&](size_t row, size_t category) { return all[category * rows + row]; };
    values.push_back({metric.name, mean_of_defined(grid, metric.slice, categories, points, at)});
  }
  return values;
}

}  // namespace boresight::detail
