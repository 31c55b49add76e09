#include "boresight/loader/prefetcher.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>

#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

using namespace std::chrono_literals;

struct SampleOutcome {
  std::optional<ClipTarget> target;
  std::vector<SkippedClip> skipped;
  std::exception_ptr error;
};

struct PendingBatch {
  std::shared_ptr<void> pixels;
  std::vector<SampleOutcome> samples;
  size_t unfinished;
};

// Closes the gaps that skipped samples left, or throws the first error.
ClipBatch assemble(PendingBatch pending, size_t sample_bytes) {
  ClipBatch batch = {std::move(pending.pixels)};
  auto* const pixels = static_cast<char*>(batch.pixels.get());
  for (size_t i = 0; i < pending.samples.size(); ++i) {
    SampleOutcome& sample = pending.samples[i];
    if (sample.error) std::rethrow_exception(sample.error);
    batch.skipped.insert(batch.skipped.end(), sample.skipped.begin(), sample.skipped.end());
    if (!sample.target) continue;
    if (const size_t place = batch.targets.size(); place != i) {
      std::memcpy(pixels + place * sample_bytes, pixels + i * sample_bytes, sample_bytes);
    }
    batch.targets.push_back(std::move(*sample.target));
  }
  return batch;
}

}  // namespace

struct Prefetcher::Shared {
  const std::shared_ptr<const Dataset> dataset;
  const Visits visits;
  const bool evaluation;
  const LoaderOptions options;
  const Dataset::Traits traits = dataset->traits();
  const size_t sample_bytes = traits.sample_bytes();
  std::atomic<bool> stopping = false;
  const std::vector<std::unique_ptr<SampleReader>> readers =
      dataset->readers(std::min<size_t>(options.threads, visits.size()), &stopping);
  std::vector<std::thread> threads;

  std::mutex mutex;  // Guards all below.
  std::condition_variable has_work;
  std::condition_variable progressed;
  std::deque<PendingBatch> batches;
  size_t delivered = 0;  // Batches.
  size_t queued = 0;     // Visits that have a place in a batch,
  size_t claimed = 0;    // and of those, the ones that a thread has taken.
  size_t exited = 0;     // Threads.

  void read(SampleReader& reader, Visit visit, void* pixels, SampleOutcome& outcome) const {
    constexpr size_t kMostAttempts = 100;
    Random stand_ins({visit.seed, 2});
    for (;; visit.index = stand_ins.below(dataset->size())) {
      try {
        outcome.target = reader.read(visit, pixels);
        return;
      } catch (const Error& error) {
        if (!options.skip_damaged) throw;
        outcome.skipped.push_back({dataset->id(visit.index), error.what()});
      }
      if (evaluation) return;
      if (outcome.skipped.size() == kMostAttempts) {
        fail("{} in a row are damaged, so skipping cannot help. The first: {}",
             counted(kMostAttempts, traits.noun), outcome.skipped[0].reason);
      }
    }
  }

  void work(SampleReader* reader) {
    std::unique_lock lock(mutex);
    for (;;) {
      has_work.wait(lock, [&] { return stopping || claimed < queued; });
      if (stopping) break;
      const size_t position = claimed++;
      const size_t place = position % options.batch_size;
      PendingBatch& batch = batches[position / options.batch_size - delivered];
      lock.unlock();
      try {
        read(*reader, visits[position],
             static_cast<char*>(batch.pixels.get()) + place * sample_bytes, batch.samples[place]);
      } catch (...) {
        batch.samples[place].error = std::current_exception();
      }
      lock.lock();
      if (--batch.unfinished == 0) progressed.notify_one();
    }
    ++exited;
    progressed.notify_one();
  }
};

Prefetcher::Prefetcher(std::shared_ptr<const Dataset> dataset, Visits visits, bool evaluation,
                       const LoaderOptions& options)
    : shared_(new Shared{std::move(dataset), std::move(visits), evaluation, options}),
      process_(getpid()) {
  queue_batches();
  try {
    for (const auto& reader : shared_->readers)
      shared_->threads.emplace_back(&Shared::work, shared_.get(), reader.get());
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
  while (shared.batches.size() < shared.options.prefetch && shared.queued < shared.visits.size()) {
    const size_t count = std::min(shared.options.batch_size, shared.visits.size() - shared.queued);
    PendingBatch batch = {shared.options.allocate(count), std::vector<SampleOutcome>(count), count};
    if (!batch.pixels)
      fail("allocate returned no memory for {}", counted(count, shared.traits.noun));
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
  return assemble(std::move(ready), shared.sample_bytes);
}

}  // namespace boresight::detail
