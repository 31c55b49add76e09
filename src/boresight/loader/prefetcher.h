// The threads behind one pass of a Loader. Each decodes one sample at a time, straight into its
// batch.
#pragma once

#include <sys/types.h>

#include "boresight/loader/dataset.h"
#include "boresight/loader/loader.h"

namespace boresight::detail {

class Prefetcher {
 public:
  /// `options` has its threads, prefetch and allocate filled in.
  Prefetcher(std::shared_ptr<const Dataset> dataset, Visits visits, bool evaluation,
             const LoaderOptions& options);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  [[nodiscard]] std::optional<ClipBatch> next();

 private:
  struct Shared;

  void queue_batches();

  std::unique_ptr<Shared> shared_;
  pid_t process_;
};

}  // namespace boresight::detail
