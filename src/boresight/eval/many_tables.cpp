// The part of an Evaluation that keeps all threads busy with tables too small to share out.
#include <atomic>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/setting_spec.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {
namespace {

// As from arrays of boxes, scores and categories.
bool is_plain(const Table& table) {
  return table.origin.empty() && !table.unaligned && !table.boxes_from_centres &&
         table.warnings.empty() && table.notes.empty() && table.area.empty() &&
         table.mask.empty() && table.keypoints.empty() && table.quad.empty() &&
         table.images[0].file_name.empty() &&
         std::ranges::none_of(table.categories, &CategoryInfo::listed) &&
         std::reduce(table.flags.begin(), table.flags.end(), 0, std::bit_or()) == 0;
}

}  // namespace

std::optional<Tally> Evaluation::match_stream(const std::function<bool(const Take&)>& stream,
                                              Shard shard) {
  match_queue();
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
  for (auto& own : std::span(tallies).subspan(1))
    std::ranges::move(own, std::back_inserter(tallies[0]));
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

// Whether it is one image's plain boxes, with nothing that an Intake could refuse or remark on.
bool Evaluation::can_wait(const Table& table) const {
  constexpr size_t kFewPairs = 1 << 17;  // Far below kMostPairs, for no interrupt stops the queue.
  if (!traits_.plain_boxes || table.images.size() != 1 || setting<bool>(settings_, "normalised") ||
      !is_plain(table))
    return false;
  const Table& known = truth().table;
  const uint32_t image = known.image_ids.find(table.image_ids[0]);
  const auto is_known = [&](const Id& id) {
    return id != kClassless && truth().result_classes.find(known, id) != kNone;
  };
  return image != kNone && known.images[image].listed && truth().image_slot[image] != kNone &&
         table.size() * truth().objects[truth().image_slot[image]].size() <= kFewPairs &&
         std::ranges::all_of(table.category_ids.ids(), is_known);
}

bool Evaluation::enqueue(std::span<const Table> tables) {
  if (tables.empty()) return false;
  IdIndex ids;
  bool fits = queue_.size() < 8192;
  std::optional<bool> corners;
  for (const Table& table : tables) {
    if (!can_wait(table)) return false;
    if (table.size() > 0 &&
        std::exchange(corners, table.boxes_are_corners) == !table.boxes_are_corners)
      return false;
    if (const size_t before = ids.size();
        tables.size() > 1 && ids.intern(table.image_ids[0]) != before)
      return false;
    fits = fits && queue_.image_ids.find(table.image_ids[0]) == kNone;
  }
  if (!fits || corners == !queue_.boxes_are_corners) start_queue(threads_ - 1);
  queue_.boxes_are_corners = corners.value_or(queue_.boxes_are_corners);
  for (const Table& table : tables) queue_.append(table);
  return true;
}

// With no threads to spare, the caller waits.
void Evaluation::start_queue(size_t threads) {
  if (queue_.images.empty()) return;
  background_.wait();
  std::swap(queue_, dequeued_);
  queue_.clear();
  // More threads than this would outrun any caller.
  const auto workers = std::span(workers_).first(std::clamp<size_t>(threads, 1, 4));
  background_.start([this, workers] { tally_.absorb(match_table(dequeued_, {}, workers)); });
  if (threads == 0) background_.wait();
}

void Evaluation::match_queue() {
  start_queue(threads_);
  background_.wait();
}

}  // namespace boresight::detail
