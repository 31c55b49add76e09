#include "boresight/metrics/grid_hits.h"

#include <algorithm>
#include <numeric>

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

// Makes a ranking's word: an event's address, which is even; or for a plain detection its rank in
// the upper half, a bit for each of its ranges, and a 1. That spares a cache miss for each.
struct WordMaker {
  uint64_t firsts = 0;  // Each range's first lane. None under a grid that makes all events.
  uint64_t spread = 0;  // Multiplies a first lane into all of its range's,
  uint64_t gather = 0;  // and all first lanes into neighbouring bits, `shift` up.
  size_t shift = 0;

  WordMaker(const Grid& grid, size_t most_ranges) {
    const size_t ranges = grid.ranges.size();
    const size_t thresholds = grid.thresholds.size();
    if (grid.lanes() >= 64 || ranges > most_ranges || thresholds <= ranges) return;
    spread = (uint64_t{1} << thresholds) - 1;
    shift = (ranges - 1) * (thresholds - 1);
    for (size_t range = 0; range < ranges; ++range) {
      firsts |= uint64_t{1} << range * thresholds;
      gather |= uint64_t{1} << range * (thresholds - 1);
    }
  }

  uint64_t operator()(DetectionOutcome outcome) const {
    const uint64_t falses = *outcome.false_alarms(1);
    const uint64_t ranges = falses & firsts;
    const uint64_t plain = uint64_t{outcome.rank()} << 32 | (ranges * gather >> shift & 15) << 1 | 1;
    const uint64_t choice = -uint64_t{(*outcome.hits() | (ranges * spread ^ falses) | (firsts == 0)) == 0};
    return (plain & choice) | (std::bit_cast<uint64_t>(outcome) & ~choice);
  }
};

}  // namespace

// One thread's buffers.
class HitCollector {
 public:
  static constexpr size_t kMostRanges = CategoryHits::kMostPlainRanges;

  HitCollector(const RankedWords& ranking, const Grid& grid) : ranking_(ranking), grid_(grid) {}

  // False if the category has no objects, and so no curves.
  bool collect(size_t category, CategoryHits& out) {
    const auto objects = [&](size_t range) {
      return ranking_.objects(category, grid_.lane(range, 0));
    };
    size_t empty = 0;
    while (empty < grid_.ranges.size() && objects(empty) == 0) ++empty;
    if (empty == grid_.ranges.size()) return false;
    for (size_t range = 0; range < grid_.ranges.size(); ++range)
      out.objects_.push_back(objects(range));
    ranking_.sort(category, words_);
    if (words_.empty()) return true;
    out.top_score_ = ranking_[words_[0]].score;
    events_.resize(words_.size());
    size_t count = 0;
    for (uint64_t& word : words_) {
      word = ranking_[word].word;
      events_[count] = std::bit_cast<DetectionOutcome>(word);
      count += ~word & 1;
    }
    events_.resize(count);
    make_bit_strings(out);
    if (count < words_.size()) count_plain(out);
    return true;
  }

 private:
  void make_bit_strings(CategoryHits& out) const {
    const size_t lanes = out.lanes_ = grid_.lanes();
    const size_t blocks = out.blocks_ = words_for(events_.size());
    const size_t words = words_for(lanes);
    out.scores_.resize(events_.size());
    out.bits_.resize((2 * lanes + grid_.caps.size()) * blocks);
    for (size_t block = 0; block < blocks; ++block) {
      const size_t first = 64 * block;
      const auto events = std::span(events_).subspan(first, std::min<size_t>(64, events_.size() - first));
      for (size_t i = first + 64; i < std::min(first + 128, events_.size()); ++i) {
        __builtin_prefetch(events_[i].data);
        __builtin_prefetch(events_[i].data + 3);
      }
      for (size_t i = 0; i < events.size(); ++i) out.scores_[first + i] = events[i].score();
      for (size_t word = 0; word < 2 * words; ++word) {  // The hits, then the false alarms.
        BitSquare square{};
        for (size_t i = 0; i < events.size(); ++i) square[i] = events[i].hits()[word];
        transpose_bits(square);
        const size_t lane = 64 * (word % words);
        for (size_t i = 0; i < std::min<size_t>(64, lanes - lane); ++i)
          out.bits_[(word / words * lanes + lane + i) * blocks + block] = square[i];
      }
      for (size_t cap = 0; cap < grid_.caps.size(); ++cap) {
        uint64_t within = 0;
        for (size_t i = 0; i < events.size(); ++i)
          within |= uint64_t{events[i].rank() < grid_.caps[cap]} << i;
        out.bits_[(2 * lanes + cap) * blocks + block] = within;
      }
    }
  }

  void count_plain(CategoryHits& out) const {
    using Vector [[gnu::vector_size(16)]] = uint32_t;
    std::array<Vector, 32> steps{};  // By a word's lowest five bits.
    for (uint32_t bits = 0; bits < 16; ++bits)
      steps[2 * bits + 1] = Vector{bits & 1, bits >> 1 & 1, bits >> 2 & 1, bits >> 3};
    out.plain_.resize(grid_.caps.size() * events_.size() + 1);
    CategoryHits::Counts* next = out.plain_.data();
    for (const uint64_t cap : grid_.caps) {
      Vector counts{};
      for (const uint64_t word : words_) {
        counts += steps[word & 31 & -uint64_t{word < cap << 32}];
        std::memcpy(next, &counts, sizeof counts);
        next += ~word & 1;
      }
    }
  }

  const RankedWords& ranking_;
  const Grid& grid_;
  Column<uint64_t> words_;
  Column<DetectionOutcome> events_;
};

uint64_t CategoryHits::hits(size_t lane, size_t cap) const {
  uint64_t count = 0;
  for (size_t block = 0; block < blocks_; ++block)
    count += count_bits(row(lane)[block] & row(2 * lanes_ + cap)[block]);
  return count;
}

void CategoryHits::trace(const Grid& grid, size_t range, size_t threshold, size_t cap,
                         Column<Point>& curve) const {
  const size_t lane = grid.lane(range, threshold);
  const uint64_t* const hit_bits = row(lane);
  const uint64_t* const false_bits = row(lanes_ + lane);
  const uint64_t* const within = row(2 * lanes_ + cap);
  const Counts* const plain = plain_.empty() ? nullptr : &plain_[cap * scores_.size()];
  curve.resize(scores_.size() + 1);
  Point* const points = curve.data();
  int64_t hits = 0;
  uint64_t false_alarms = 0;
  for (size_t block = 0; block < blocks_; ++block) {
    const uint64_t falses = false_bits[block] & within[block];
    for (uint64_t rest = hit_bits[block] & within[block]; rest != 0; rest &= rest - 1) {
      const size_t event = 64 * block + std::countr_zero(rest);
      const uint64_t before = false_alarms + count_bits(falses & (rest ^ (rest - 1))) +
                              (plain == nullptr ? 0 : plain[event][range]);
      ++hits;
      const auto claimed = static_cast<double>(hits + static_cast<int64_t>(before));
      points[hits] = {static_cast<double>(hits) / (claimed + 0x1p-52), event};
    }
    false_alarms += count_bits(falses);
  }
  points[0] = {0, 0};
  double best = 0;
  for (int64_t n = hits; n >= 0; --n) points[n].precision = best = std::max(best, points[n].precision);
  curve.resize(hits + 1);
}

std::vector<CategoryHits> collect_hits(
    std::span<const ImageMatches* const> images, size_t categories, const Grid& grid,
    size_t threads, const std::function<void(size_t, const CategoryHits&)>& then) {
  const RankedWords ranking(images, categories, grid.lanes(), threads,
                            WordMaker(grid, HitCollector::kMostRanges));
  // The largest first, so that no thread is left alone with it at the end.
  std::vector<std::pair<size_t, size_t>> order(categories);
  for (size_t i = 0; i < categories; ++i) order[i] = {ranking.detections(i), i};
  std::ranges::sort(order, std::greater());
  std::vector<CategoryHits> hits(categories);
  std::vector<HitCollector> collectors(threads, HitCollector(ranking, grid));
  parallel_for(categories, threads, [&](size_t i, size_t worker) {
    const size_t category = order[i].second;
    if (collectors[worker].collect(category, hits[category]) && then) then(category, hits[category]);
  });
  return hits;
}

}  // namespace boresight::detail
