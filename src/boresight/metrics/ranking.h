// All images' matches, regrouped by category for drawing curves.
#pragma once

#include "boresight/core/parallel.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// Keeps each detection's score, and one word about it that its user chooses.
class RankedWords {
 public:
  struct Entry {
    double score;
    uint64_t word;
  };

  /// `word_of` is given each DetectionOutcome, on any thread.
  RankedWords(std::span<const ImageMatches* const> images, size_t categories, size_t lanes,
              size_t threads, const auto& word_of)
      : RankedWords(images, categories, lanes) {
    parallel_for(chunks_.size() + 1, threads, [&](size_t task, size_t) {
      if (task == 0) return count_objects(images);
      Chunk& chunk = chunks_[task - 1];
      const size_t stride = 2 + 2 * words_for(lanes);
      const std::span<Entry> entries = count_detections(chunk, categories);
      uint32_t* const places = chunk.starts.data() + 1;
      for (const ImageMatches* image : chunk.images) {
        const std::span<const uint64_t> words = image->detections;
        for (size_t at = 0; at < words.size(); at += stride) {
          const DetectionOutcome outcome{&words[at]};
          entries[places[outcome.category()]++] = {outcome.score(), word_of(outcome)};
        }
      }
    });
  }

  /// The objects that a lane counts.
  [[nodiscard]] uint64_t objects(size_t category, size_t lane) const {
    return objects_[category * lanes_ + lane];
  }
  [[nodiscard]] size_t detections(size_t category) const;

  /// The places of a category's entries, by falling score. Equal scores keep the order of the
  /// images, then their order within an image.
  void sort(size_t category, Column<uint64_t>& places) const;
  [[nodiscard]] const Entry& operator[](size_t place) const { return entries_[place]; }

 private:
  // Images whose matches fit the cache. Their entries lie together, grouped by category.
  struct Chunk {
    std::span<const ImageMatches* const> images;
    size_t first = 0;
    std::vector<uint32_t> starts;  // For each category, from `first`.
  };

  RankedWords(std::span<const ImageMatches* const> images, size_t categories, size_t lanes);
  void count_objects(std::span<const ImageMatches* const> images);
  // Leaves each category's start one place up in `starts`, and returns the chunk's entries.
  std::span<Entry> count_detections(Chunk& chunk, size_t categories);

  size_t lanes_;
  std::vector<uint64_t> objects_;
  std::vector<Chunk> chunks_;
  Column<Entry> entries_;
};

/// The same with whole outcomes.
class Ranking : public RankedWords {
 public:
  Ranking(std::span<const ImageMatches* const> images, size_t categories, size_t lanes,
          size_t threads = 1);

  [[nodiscard]] std::vector<DetectionOutcome> sort(size_t category) const;
};

}  // namespace boresight::detail
