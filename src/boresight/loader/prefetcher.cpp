#include "boresight/loader/prefetcher.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <thread>

#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/loader/clip_reader.h"

namespace boresight::detail {
namespace {

using namespace std::chrono_literals;

struct ClipOutcome {
  std::optional<ClipTarget> target;
  std::vector<SkippedClip> skipped;
  std::exception_ptr error;
};

struct PendingBatch {
  std::shared_ptr<void> pixels;
  std::vector<ClipOutcome> clips;
  size_t unfinished;
};

// Closes the gaps that skipped clips left, or throws the first error.
ClipBatch assemble(PendingBatch pending, size_t clip_bytes) {
  ClipBatch batch = {std::move(pending.pixels)};
  auto* const pixels = static_cast<char*>(batch.pixels.get());
  for (size_t i = 0; i < pending.clips.size(); ++i) {
    ClipOutcome& clip = pending.clips[i];
    if (clip.error) std::rethrow_exception(clip.error);
    batch.skipped.insert(batch.skipped.end(), clip.skipped.begin(), clip.skipped.end());
    if (!clip.target) continue;
    if (const size_t place = batch.targets.size(); place != i) {
      std::memcpy(pixels + place * clip_bytes, pixels + i * clip_bytes, clip_bytes);
    }
    batch.targets.push_back(std::move(*clip.target));
  }
  return batch;
}

}  // namespace

struct Prefetcher::Shared {
  const ClipDataset clips;
  const std::vector<Draw> draws;
  const bool evaluation;
  const LoaderOptions options;
  const std::shared_ptr<FrameCache> cache = cache_for(clips.options(), options.threads);
  std::vector<std::thread> threads;
  std::atomic<bool> stopping = false;

  std::mutex mutex;  // Guards all below.
  std::condition_variable has_work;
  std::condition_variable progressed;
  std::deque<PendingBatch> batches;
  size_t delivered = 0;  // Batches.
  size_t queued = 0;     // Draws that have a place in a batch,
  size_t claimed = 0;    // and of those, the ones that a thread has taken.
  size_t exited = 0;     // Threads.

  void read(ClipReader& reader, const Draw& draw, void* pixels, ClipOutcome& outcome) const {
    constexpr size_t kMostAttempts = 100;
    Random stand_ins({draw.seed, 2});
    for (size_t sample = draw.index;; sample = stand_ins.below(clips.size())) {
      try {
        outcome.target = reader.read(sample, draw.seed, pixels);
        return;
      } catch (const Error& error) {
        if (!options.skip_damaged) throw;
        outcome.skipped.push_back({clips.frame_id(sample), error.what()});
      }
      if (evaluation) return;
      if (outcome.skipped.size() == kMostAttempts) {
        fail("{} clips in a row are damaged, so skipping cannot help. The first: {}", kMostAttempts,
             outcome.skipped[0].reason);
      }
    }
  }

  void work() {
    ClipReader reader(ClipIndex::of(clips), cache, &stopping);
    std::unique_lock lock(mutex);
    for (;;) {
      has_work.wait(lock, [&] { return stopping || claimed < queued; });
      if (stopping) break;
      const size_t position = claimed++;
      const size_t place = position % options.batch_size;
      PendingBatch& batch = batches[position / options.batch_size - delivered];
      lock.unlock();
      try {
        read(reader, draws[position],
             static_cast<char*>(batch.pixels.get()) + place * clips.clip_bytes(),
             batch.clips[place]);
      } catch (...) {
        batch.clips[place].error = std::current_exception();
      }
      lock.lock();
      if (--batch.unfinished == 0) progressed.notify_one();
    }
    ++exited;
    progressed.notify_one();
  }
};

Prefetcher::Prefetcher(const ClipDataset& clips, std::vector<Draw> draws, bool evaluation,
                       const LoaderOptions& options)
    : shared_(new Shared{clips, std::move(draws), evaluation, options}), process_(getpid()) {
  queue_batches();
  try {
    while (shared_->threads.size() < std::min<size_t>(options.threads, shared_->draws.size())) {
      shared_->threads.emplace_back(&Shared::work, shared_.get());
    }
  } catch (const std::system_error&) {
    if (shared_->threads.empty()) throw;  // Fewer threads give the same batches.
  }
}

Prefetcher::~Prefetcher() {
  Shared& shared = *shared_;
  // A forked child has none of the threads, and a thread that is stuck on a dead disk may wake at
  // any time. Either way, what they share is left in place.
  bool exited = false;
  if (getpid() == process_) {
    std::unique_lock lock(shared.mutex);
    shared.stopping = true;
    shared.has_work.notify_all();
    exited = shared.progressed.wait_for(lock, 2s,
                                        [&] { return shared.exited == shared.threads.size(); });
    lock.unlock();
    for (std::thread& thread : shared.threads) exited ? thread.join() : thread.detach();
  }
  if (!exited) std::ignore = shared_.release();
}

// Only this thread changes `queued` or the length of `batches`, so it may read them unlocked.
void Prefetcher::queue_batches() {
  Shared& shared = *shared_;
  while (shared.batches.size() < shared.options.prefetch && shared.queued < shared.draws.size()) {
    const size_t count = std::min(shared.options.batch_size, shared.draws.size() - shared.queued);
    PendingBatch batch = {shared.options.allocate(count), std::vector<ClipOutcome>(count), count};
    if (!batch.pixels) fail("allocate returned no memory for {}", counted(count, "clip"));
    const std::scoped_lock lock(shared.mutex);
    shared.batches.push_back(std::move(batch));
    shared.queued += count;
    shared.has_work.notify_all();
  }
}

std::optional<ClipBatch> Prefetcher::next() {
  if (getpid() != process_) {
    throw Error("this pass over the loader began before a fork. Start a new one in the child.");
  }
  Shared& shared = *shared_;
  queue_batches();
  if (shared.batches.empty()) return std::nullopt;
  std::unique_lock lock(shared.mutex);
  while (!shared.progressed.wait_for(lock, 50ms,
                                     [&] { return shared.batches.front().unfinished == 0; })) {
    lock.unlock();
    check_interrupt(true);
    lock.lock();
  }
  PendingBatch ready = std::move(shared.batches.front());
  shared.batches.pop_front();
  ++shared.delivered;
  lock.unlock();
  queue_batches();
  return assemble(std::move(ready), shared.clips.clip_bytes());
}

}  // namespace boresight::detail
