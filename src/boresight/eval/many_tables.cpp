// The part of an Evaluation that keeps all threads busy with tables too small to share out.
#include "boresight/core/parallel.h"
#include "boresight/eval/evaluation.h"
#include "boresight/shapes/local_similarity.h"

namespace boresight::detail {

std::optional<Tally> Evaluation::match_stream(const std::function<bool(const Take&)>& stream, Shard shard) {
  // A piece is matched on the thread that brings it, by whichever worker is free.
  std::vector<std::vector<Tally>> tallies(threads_);
  std::vector<std::mutex> busy(threads_);
  const auto take = [&](Table& piece) {
    thread_local size_t usual = 0;
    while (!busy[usual % threads_].try_lock()) ++usual;
    const size_t worker = usual % threads_;
    const std::scoped_lock lock(std::adopt_lock, busy[worker]);
    tallies[worker].push_back(match_table(piece, shard, {&workers_[worker], 1}));
  };
  try {
    if (!stream(take)) return std::nullopt;
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
  for (auto& own : std::span(tallies).subspan(1)) std::ranges::move(own, std::back_inserter(tallies[0]));
  Tally all;
  all.absorb(std::move(tallies[0]));
  return all;
}

bool Evaluation::add_pieces(size_t count, const std::function<Table(size_t)>& make) {
  if (!traits_.plain_boxes) return false;
  const std::scoped_lock lock(mutex_);
  std::mutex mutex;
  IdIndex seen;
  std::atomic<bool> apart = true;
  const auto stream = [&](const Take& take) {
    parallel_for(count, threads_, [&](size_t i, size_t) {
      Table piece = apart ? make(i) : Table();
      {
        const std::scoped_lock seen_lock(mutex);
        const size_t expected = seen.size() + piece.images.size();
        for (const Id& id : piece.image_ids.ids()) seen.intern(id);
        if (seen.size() != expected) apart = false;
      }
      if (apart && piece.size() > 0) take(piece);
    });
    return apart.load();
  };
  std::optional<Tally> tally = match_stream(stream, {});
  if (tally) tally_.absorb(std::move(*tally));
  return tally.has_value();
}

bool Evaluation::enqueue(std::span<Table> tables) {
  constexpr size_t kMostRows = 1024;
  const auto can_wait = [&](const Table& table) {
    return table.size() <= kMostRows && table.size() * truth().most_objects <= kMostPairs &&
           table.images.size() <= 1 && table.mask.empty() && table.keypoints.empty();
  };
  if (!traits_.plain_boxes || !std::ranges::all_of(tables, can_wait)) return false;
  if (queue_.size() >= std::max<size_t>(128, 16 * threads_)) match_queue();
  const size_t before = queue_.size();
  try {
    for (Table& table : tables) {
      protocol_->prepare_detections(table);
      Queued& queued = queue_.emplace_back();
      queued.intake.emplace(std::move(table), truth(), traits_, settings_, 1, queued.tally);
    }
  } catch (...) {
    queue_.resize(before);
    throw;
  }
  return true;
}

// After an interrupt, the next call goes on with the tables that are left.
void Evaluation::match_queue() {
  constexpr size_t kTogether = 8;
  if (queue_.empty()) return;
  parallel_for((queue_.size() - 1) / kTogether + 1, threads_, [&](size_t task, size_t worker) {
    const auto own = std::span(queue_).subspan(task * kTogether, std::min(kTogether, queue_.size() - task * kTogether));
    for (const auto& [tally, intake] : own) {
      if (intake && !intake->image_slot.empty()) truth_->prefetch(intake->image_slot[0]);
    }
    for (auto& [tally, intake] : own) {
      if (intake) match_intake(*intake, {}, {&workers_[worker], 1}, tally);
      intake.reset();
    }
  });
  for (Queued& queued : queue_) tally_.absorb(std::move(queued.tally));
  queue_.clear();
}

}  // namespace boresight::detail
