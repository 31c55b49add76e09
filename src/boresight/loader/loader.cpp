#include "boresight/loader/loader.h"

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/loader/buffer_pool.h"
#include "boresight/loader/prefetcher.h"

namespace boresight {

ClipBatches::ClipBatches(std::unique_ptr<detail::Prefetcher> prefetcher)
    : prefetcher_(std::move(prefetcher)) {}
ClipBatches::ClipBatches(ClipBatches&&) noexcept = default;
ClipBatches& ClipBatches::operator=(ClipBatches&&) noexcept = default;
ClipBatches::~ClipBatches() = default;

std::optional<ClipBatch> ClipBatches::next() {
  return prefetcher_ ? prefetcher_->next() : std::nullopt;
}

Loader::Loader(std::shared_ptr<const detail::Dataset> dataset, Sampler sampler,
               LoaderOptions options)
    : dataset_(std::move(dataset)), sampler_(std::move(sampler)), options_(std::move(options)) {
  const detail::Dataset::Traits traits = dataset_->traits();
  if (options_.batch_size == 0) detail::fail("batch_size is 0; give 1 or more");
  if (sampler_.population() != dataset_->size()) {
    detail::fail("the sampler is for {}, but the dataset has {}",
                 detail::counted(sampler_.population(), "sample"), dataset_->size());
  }
  if (options_.drop_last && sampler_.is_evaluation()) {
    detail::fail("drop_last would leave {}s out of an evaluation; turn it off", traits.noun);
  }
  const size_t threads = detail::thread_count(options_.threads);
  const size_t largest_batch = std::clamp<size_t>(sampler_.size(), 1, options_.batch_size);
  options_.threads = static_cast<int>(threads);
  if (options_.prefetch == 0) options_.prefetch = 1 + (threads + largest_batch - 1) / largest_batch;
  options_.prefetch = std::min(options_.prefetch, size());
  if (!options_.allocate) {
    // The caller holds two more: the batch that it is given, and the one before.
    options_.allocate = [take = detail::buffer_pool(largest_batch * traits.sample_bytes(),
                                                    options_.prefetch + 2)](size_t /*samples*/) {
      return take();
    };
  }
}

size_t Loader::size() const {
  const bool has_short_batch = !options_.drop_last && sampler_.size() % options_.batch_size != 0;
  return sampler_.size() / options_.batch_size + (has_short_batch ? 1 : 0);
}

ClipBatches Loader::epoch(uint64_t epoch, size_t start) const {
  if (start > size()) {
    detail::fail(
        "cannot start at batch {} of an epoch of {}. To resume, keep the dataset, the batch size "
        "and the number of ranks as they were",
        start, size());
  }
  detail::Visits visits(sampler_, epoch, std::min(start * options_.batch_size, sampler_.size()),
                        (size() - start) * options_.batch_size);
  return ClipBatches(std::make_unique<detail::Prefetcher>(dataset_, std::move(visits),
                                                          sampler_.is_evaluation(), options_));
}

}  // namespace boresight
