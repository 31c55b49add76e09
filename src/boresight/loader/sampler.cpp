#include "boresight/loader/sampler.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/loader/visits.h"

namespace boresight {
namespace {

// Keep the streams of one seed and epoch apart. Changing one changes every run's order.
constexpr uint64_t kOrderStream = 1;
constexpr uint64_t kDrawStream = 2;
constexpr uint64_t kMixStream = 3;

std::vector<size_t> indices_below(size_t count) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), size_t{0});
  return indices;
}

void append_from_class(std::vector<size_t> members, size_t quota, detail::Random& random,
                       std::vector<size_t>& out) {
  for (; quota >= members.size(); quota -= members.size()) {
    out.insert(out.end(), members.begin(), members.end());
  }
  for (size_t i = 0; i < quota; ++i) {
    std::swap(members[i], members[i + random.below(members.size() - i)]);
    out.push_back(members[i]);
  }
}

}  // namespace

Sampler::Sampler(size_t population, size_t total, const SamplerOptions& options)
    : options_(options), population_(population), total_(total) {
  const auto [rank, world_size] = options.shard;
  if (rank < 0 || rank >= world_size) {
    detail::fail("rank is {} and world_size is {}; ranks count from 0 to world_size - 1", rank,
                 world_size);
  }
  first_ = rank;
  size_ = total / world_size + (!options.drop_last && total % world_size != 0 ? 1 : 0);
}

Sampler Sampler::training(size_t count, const SamplerOptions& options) {
  return {count, count, options};
}

Sampler Sampler::uniform(std::span<const int64_t> labels, size_t draws,
                         const SamplerOptions& options) {
  if (labels.empty() && draws > 0) {
    detail::fail("there are no labels to make {} from; give one label per sample",
                 detail::counted(draws, "draw"));
  }
  Sampler sampler(labels.size(), draws, options);
  sampler.options_.shuffle = true;
  // Classes are numbered by first appearance, so renaming them changes nothing.
  std::unordered_map<int64_t, size_t> numbers;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto [entry, is_new] = numbers.try_emplace(labels[i], numbers.size());
    if (is_new) sampler.classes_.emplace_back();
    sampler.classes_[entry->second].push_back(i);
  }
  return sampler;
}

Sampler Sampler::uniform_over(std::vector<std::vector<size_t>> classes, size_t draws,
                              const SamplerOptions& options) {
  std::erase_if(classes, [](const auto& members) { return members.empty(); });
  if (classes.empty()) return uniform({}, draws, options);
  Sampler sampler(0, draws, options);
  sampler.options_.shuffle = true;
  for (const std::vector<size_t>& members : classes) {
    sampler.population_ = std::max(sampler.population_, std::ranges::max(members) + 1);
  }
  sampler.classes_ = std::move(classes);
  return sampler;
}

Sampler Sampler::two_stream(SampleStream first, SampleStream second, size_t batches,
                            const SamplerOptions& options) {
  Sampler sampler(0, 0, options);
  sampler.streams_.push_back(std::move(first));
  sampler.streams_.push_back(std::move(second));
  sampler.turn_ = 0;
  const size_t ranks = options.shard.world_size;
  size_t needed = 0;
  for (const auto& [indices, per_batch] : sampler.streams_) {
    if (per_batch == 0) continue;
    if (indices.empty()) {
      detail::fail("a stream has no samples, but each batch is to take {} from it", per_batch);
    }
    needed = std::max(needed, (indices.size() - 1) / per_batch / ranks + 1);
    sampler.population_ = std::max(sampler.population_, std::ranges::max(indices) + 1);
    sampler.turn_ += per_batch;
  }
  if (sampler.turn_ == 0) detail::fail("a batch must take 1 sample or more from the two streams");
  if (__builtin_mul_overflow(batches > 0 ? batches : needed, sampler.turn_, &sampler.size_) ||
      __builtin_mul_overflow(sampler.size_, ranks, &sampler.total_)) {
    detail::fail("an epoch cannot have {} batches of {}", batches, sampler.turn_);
  }
  return sampler;
}

Sampler Sampler::evaluation(size_t count, const Shard& shard) {
  Sampler sampler(count, count, {.shuffle = false, .shard = shard});
  const auto start_of = [&](size_t rank) {
    return static_cast<size_t>(static_cast<__uint128_t>(count) * rank / shard.world_size);
  };
  sampler.evaluation_ = true;
  sampler.first_ = start_of(shard.rank);
  sampler.size_ = start_of(shard.rank + 1) - sampler.first_;
  return sampler;
}

std::vector<size_t> Sampler::order_of_streams(uint64_t epoch) const {
  std::vector<size_t> indices(total_);
  size_t offset = 0;  // Of this stream within a batch.
  for (const auto& [members, per_batch] : streams_) {
    detail::Random random({options_.seed, epoch, kMixStream, offset});
    std::vector<size_t> pass = members;
    for (size_t n = 0; n < total_ / turn_ * per_batch; ++n) {
      if (options_.shuffle && n % pass.size() == 0) random.shuffle(pass);
      indices[n / per_batch * turn_ + offset + n % per_batch] = pass[n % pass.size()];
    }
    offset += per_batch;
  }
  return indices;
}

std::vector<size_t> Sampler::order(uint64_t epoch) const {
  if (!streams_.empty()) return order_of_streams(epoch);
  detail::Random random({options_.seed, epoch, kOrderStream});
  std::vector<size_t> indices;
  if (classes_.empty()) {
    indices = indices_below(total_);
  } else {
    indices.reserve(total_);
    std::vector<size_t> turns = indices_below(classes_.size());
    random.shuffle(turns);  // Decides which classes get the draws that are left over.
    for (size_t turn = 0; turn < turns.size(); ++turn) {
      const size_t quota = total_ / turns.size() + (turn < total_ % turns.size() ? 1 : 0);
      append_from_class(classes_[turns[turn]], quota, random, indices);
    }
  }
  if (options_.shuffle) random.shuffle(indices);
  return indices;
}

std::vector<Draw> Sampler::draws(uint64_t epoch, size_t start) const {
  const detail::Visits visits(*this, epoch, start);
  std::vector<Draw> out(visits.size());
  for (size_t i = 0; i < out.size(); ++i) out[i] = visits.draw(i);
  return out;
}

namespace detail {

Visits::Visits(const Sampler& sampler, uint64_t epoch, size_t start, size_t limit)
    : order_(sampler.order(epoch)),
      seed_(sampler.options_.seed),
      epoch_(epoch),
      start_(start),
      size_(std::min(sampler.size_ - start, limit)),
      first_(sampler.first_),
      ranks_(sampler.evaluation_ ? 1 : sampler.options_.shard.world_size),
      turn_(sampler.turn_) {
  if (start > sampler.size_) {
    fail(
        "cannot start at sample {} of an epoch of {}. To resume, keep the dataset, the batch size "
        "and the number of ranks as they were",
        start, sampler.size_);
  }
}

size_t Visits::position(size_t i) const {
  return (first_ + (start_ + i) / turn_ * ranks_) * turn_ + (start_ + i) % turn_;
}

Draw Visits::draw(size_t i) const {
  return {order_[position(i) % order_.size()],
          Random({seed_, epoch_, kDrawStream, position(i)}).next()};
}

Visit Visits::operator[](size_t i) const {
  const auto [index, seed] = draw(i);
  Visit visit = {index, seed, epoch_, std::vector<size_t>(kCompanions)};
  // Whole turns keep to one stream. In a short epoch, long steps would come round to the start.
  const size_t total = order_.size();
  const size_t step = turn_ * (total / turn_ > kCompanions * kCompanionStep ? kCompanionStep : 1);
  size_t at = position(i);
  for (size_t& companion : visit.companions) {
    at = (at + total - step) % total;
    companion = order_[at];
  }
  return visit;
}

}  // namespace detail
}  // namespace boresight
