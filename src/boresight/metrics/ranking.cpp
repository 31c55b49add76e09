#include "boresight/metrics/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <numeric>

namespace boresight::detail {
namespace {

// An integer that rises as the score falls. Both zeros give the same.
uint64_t falling_key(double score) {
  const auto bits = std::bit_cast<uint64_t>(score + 0.0);
  return bits >> 63 == 0 ? ~bits & (UINT64_MAX >> 1) : bits;
}

// Calls `action` with each record of `stride` words in one part of every image. The images lie far
// apart in memory, so the next ones are fetched ahead.
template <typename Part, typename Action>
void for_each_record(std::span<const ImageMatches* const> images, Part ImageMatches::* part,
                     size_t stride, const Action& action) {
  constexpr size_t kImagesAhead = 2;
  constexpr size_t kWordsInLine = 8;
  constexpr size_t kMostWordsAhead = 512;
  for (size_t i = 0; i < images.size(); ++i) {
    if (i + 4 * kImagesAhead < images.size())
      __builtin_prefetch(&(images[i + 4 * kImagesAhead]->*part));
    if (i + kImagesAhead < images.size()) {
      const Part& later = images[i + kImagesAhead]->*part;
      for (size_t at = 0; at < std::min(later.size(), kMostWordsAhead); at += kWordsInLine)
        __builtin_prefetch(&later[at]);
    }
    const std::span<const uint64_t> words = images[i]->*part;
    for (size_t at = 0; at < words.size(); at += stride) action(&words[at]);
  }
}

}  // namespace

Ranking::Ranking(std::span<const ImageMatches* const> images, size_t categories, size_t lanes)
    : lanes_(lanes), objects_(categories * lanes), starts_(categories + 2) {
  const size_t words = words_for(lanes);
  const auto for_each_detection = [&](const auto& action) {
    for_each_record(images, &ImageMatches::detections, 2 + 2 * words,
                    [&](const uint64_t* record) { action(DetectionOutcome{record}); });
  };
  for_each_detection([&](DetectionOutcome outcome) { ++starts_[outcome.category() + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  outcomes_.resize(starts_.back());
  keys_.resize(starts_.back());
  prefault(std::as_bytes(std::span(outcomes_)));
  prefault(std::as_bytes(std::span(keys_)));
  for_each_detection([&](DetectionOutcome outcome) {
    const size_t at = starts_[outcome.category() + 1]++;
    outcomes_[at] = outcome;
    keys_[at] = falling_key(outcome.score());
  });
  for_each_record(images, &ImageMatches::objects, 1 + words, [&](const uint64_t* record) {
    uint64_t* const counts = &objects_[record[0] * lanes];
    for (size_t word = 0; word < words; ++word) {
      for (uint64_t bits = record[1 + word]; bits != 0; bits &= bits - 1)
        ++counts[64 * word + std::countr_zero(bits)];
    }
  });
}

std::span<const DetectionOutcome> Ranking::sort(size_t category) {
  const std::span outcomes(outcomes_.data() + starts_[category], detections(category));
  const std::span keys(keys_.data() + starts_[category], outcomes.size());
  if (outcomes.size() < 2) return outcomes;
  // A key's lowest bits give way to its place, so that plain integers sort stably.
  const uint64_t place = std::bit_ceil(outcomes.size()) - 1;
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = (keys[i] & ~place) | i;
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
  const std::vector unsorted(outcomes.begin(), outcomes.end());
  for (size_t i = 0; i < keys.size(); ++i) outcomes[i] = unsorted[keys[i] & place];
  // Then those bits get their say among keys that were equal without them.
  const auto higher = [](DetectionOutcome a, DetectionOutcome b) { return a.score() > b.score(); };
  for (size_t first = 0, end = 1; first < keys.size(); first = end++) {
    while (end < keys.size() && (keys[end] ^ keys[first]) <= place) ++end;
    const auto tied = outcomes.subspan(first, end - first);
    if (!std::is_sorted(tied.begin(), tied.end(), higher))
      std::stable_sort(tied.begin(), tied.end(), higher);
  }
  return outcomes;
}

}  // namespace boresight::detail
