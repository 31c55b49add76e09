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

RankedWords::RankedWords(std::span<const ImageMatches* const> images, size_t categories,
                         size_t lanes)
    : lanes_(lanes), objects_(categories * lanes) {
  const size_t stride = 2 + 2 * words_for(lanes);
  const size_t enough = std::max<size_t>(8192, 4 * categories) * stride;
  size_t total = 0;
  for (size_t first = 0, end = 0; first < images.size(); first = end) {
    size_t words = 0;
    while (end < images.size() && words < enough) words += images[end++]->detections.size();
    chunks_.push_back({images.subspan(first, end - first), total});
    total += words / stride;
  }
  entries_.resize(total);
}

void RankedWords::count_objects(std::span<const ImageMatches* const> images) {
  const size_t words = words_for(lanes_);
  // Lanes that count an object lie side by side, so only the changes from lane to lane are noted.
  for_each_record(images, &ImageMatches::objects, 1 + words, [&](const uint64_t* record) {
    uint64_t* const changes = &objects_[record[0] * lanes_];
    uint64_t before = 0;
    for (size_t word = 0; word < words; ++word) {
      const uint64_t bits = record[1 + word];
      for (uint64_t rest = bits ^ (bits << 1 | before); rest != 0; rest &= rest - 1) {
        const size_t bit = std::countr_zero(rest);
        if (64 * word + bit < lanes_) changes[64 * word + bit] += 2 * (bits >> bit & 1) - 1;
      }
      before = bits >> 63;
    }
  });
  for (size_t first = 0; first < objects_.size(); first += lanes_) {
    uint64_t* const counts = &objects_[first];
    std::partial_sum(counts, counts + lanes_, counts);
  }
}

std::span<RankedWords::Entry> RankedWords::count_detections(Chunk& chunk, size_t categories) {
  chunk.starts.resize(categories + 2);
  uint32_t* const counts = chunk.starts.data() + 2;
  for_each_record(chunk.images, &ImageMatches::detections, 2 + 2 * words_for(lanes_),
                  [&](const uint64_t* record) { ++counts[DetectionOutcome{record}.category()]; });
  std::partial_sum(chunk.starts.begin(), chunk.starts.end(), chunk.starts.begin());
  const std::span entries = std::span(entries_).subspan(chunk.first, chunk.starts.back());
  prefault(std::as_bytes(entries));
  return entries;
}

size_t RankedWords::detections(size_t category) const {
  size_t count = 0;
  for (const Chunk& chunk : chunks_) count += chunk.starts[category + 1] - chunk.starts[category];
  return count;
}

void RankedWords::sort(size_t category, Column<uint64_t>& places) const {
  places.resize(detections(category));
  // A key's lowest bits give way to its place, so that plain integers sort stably.
  const uint64_t place = std::bit_ceil(entries_.size()) - 1;
  uint64_t* key = places.data();
  for (const Chunk& chunk : chunks_) {
    const size_t end = chunk.first + chunk.starts[category + 1];
    for (size_t i = chunk.first + chunk.starts[category]; i < end; ++i)
      *key++ = (falling_key(entries_[i].score) & ~place) | i;
  }
  if (places.size() > 1) hwy::VQSort(places.data(), places.size(), hwy::SortAscending());
  // Then those bits get their say among keys that were equal without them.
  const auto higher = [&](uint64_t a, uint64_t b) { return entries_[a].score > entries_[b].score; };
  for (size_t first = 0, end = 1; first < places.size(); first = end++) {
    const uint64_t lead = places[first];
    places[first] &= place;
    while (end < places.size() && (places[end] ^ lead) <= place) places[end++] &= place;
    const auto tied = std::span(places).subspan(first, end - first);
    if (tied.size() > 1 && !std::ranges::is_sorted(tied, higher))
      std::stable_sort(tied.begin(), tied.end(), higher);
  }
}

Ranking::Ranking(std::span<const ImageMatches* const> images, size_t categories, size_t lanes,
                 size_t threads)
    : RankedWords(images, categories, lanes, threads,
                  [](DetectionOutcome outcome) { return std::bit_cast<uint64_t>(outcome); }) {}

std::vector<DetectionOutcome> Ranking::sort(size_t category) const {
  Column<uint64_t> places;
  RankedWords::sort(category, places);
  std::vector<DetectionOutcome> outcomes(places.size());
  for (size_t i = 0; i < places.size(); ++i)
    outcomes[i] = std::bit_cast<DetectionOutcome>((*this)[places[i]].word);
  return outcomes;
}

}  // namespace boresight::detail
