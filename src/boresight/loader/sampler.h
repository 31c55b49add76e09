// Which samples a rank visits in an epoch, and in what order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace boresight {

namespace detail {
class Visits;
}

/// One process's place among those that share a dataset.
struct Shard {
  int rank = 0;
  int world_size = 1;
};

struct SamplerOptions {
  uint64_t seed = 0;  ///< The same on every rank.
  bool shuffle = true;
  Shard shard;
  /// Every rank gets the same number of samples. Where they do not divide evenly, true leaves the
  /// epoch's last few out and false repeats its first few.
  bool drop_last = false;
};

/// One visit to a sample.
struct Draw {
  size_t index = 0;
  /// For the visit's augmentation. It follows from the sampler's seed, the epoch and the position
  /// in the epoch, counted over all ranks.
  uint64_t seed = 0;

  bool operator==(const Draw&) const = default;
};

/// One of the two kinds of sample that each batch of a two-stream sampler mixes.
struct SampleStream {
  std::vector<size_t> indices;
  size_t per_batch = 0;  ///< On each rank.
};

/// An order that depends only on its options and the epoch. Immutable, so thread-safe.
/// The factories throw InvalidInput for a rank outside its world.
class Sampler {
 public:
  /// Each of `count` samples once an epoch, dealt to the ranks in turn.
  [[nodiscard]] static Sampler training(size_t count, const SamplerOptions& options = {});

  /// `draws` samples an epoch over all ranks, from each distinct label equally often, to within
  /// one. A sample repeats only once all of its class have been drawn. Always shuffled.
  [[nodiscard]] static Sampler uniform(std::span<const int64_t> labels, size_t draws,
                                       const SamplerOptions& options = {});

  /// The same, from the indices of each class. A sample may be in several classes, or in none.
  [[nodiscard]] static Sampler uniform_over(std::vector<std::vector<size_t>> classes, size_t draws,
                                            const SamplerOptions& options = {});

  /// Batches, end to end, that each hold so many of `first` and then so many of `second`, such as
  /// labelled and unlabelled samples. Each stream is shuffled anew whenever it runs out. An epoch
  /// has `batches` on each rank, or for 0, the fewest that visit every sample of both streams.
  [[nodiscard]] static Sampler two_stream(SampleStream first, SampleStream second,
                                          size_t batches = 0, const SamplerOptions& options = {});

  /// Every sample exactly once over all ranks, in order. A rank gets one unbroken run, which may
  /// be empty.
  [[nodiscard]] static Sampler evaluation(size_t count, const Shard& shard = {});

  /// How many draws this rank has in an epoch.
  [[nodiscard]] size_t size() const { return size_; }
  /// How many samples the indices range over.
  [[nodiscard]] size_t population() const { return population_; }
  [[nodiscard]] bool is_evaluation() const { return evaluation_; }

  /// This rank's draws from position `start` on. Throws InvalidInput if that is beyond size().
  [[nodiscard]] std::vector<Draw> draws(uint64_t epoch, size_t start = 0) const;

 private:
  friend class detail::Visits;
  Sampler(size_t population, size_t total, const SamplerOptions& options);
  [[nodiscard]] std::vector<size_t> order(uint64_t epoch) const;
  [[nodiscard]] std::vector<size_t> order_of_streams(uint64_t epoch) const;

  SamplerOptions options_;
  size_t population_;
  size_t total_;  // Draws over all ranks, before evening out.
  size_t size_ = 0;
  size_t first_ = 0;  // This rank's first position among all ranks'.
  bool evaluation_ = false;
  std::vector<std::vector<size_t>> classes_;
  std::vector<SampleStream> streams_;
  size_t turn_ = 1;  // How many draws in a row are dealt to one rank.
};

}  // namespace boresight
