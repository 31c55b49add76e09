// Sharing images out between ranks, and bringing their outcomes together.
#pragma once

#include "boresight/core/communicator.h"
#include "boresight/core/error.h"
#include "boresight/core/image_size.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

struct ImageOutcome {
  ImageSize size;
  std::string error;  ///< If it was skipped.
};

/// Rank r has the images r, r + size, and so on. Ranks meet now and then, so that one's failure
/// soon stops them all. At a meeting, another's failure throws Error with its message.
class Shares {
 public:
  /// Null is a job of one process.
  explicit Shares(Communicator* communicator);

  /// A meeting. Throws unless every rank has the same `fingerprint` of its list of images.
  void begin(size_t images, uint64_t fingerprint);
  [[nodiscard]] size_t own_count() const { return (images_ + size_ - 1 - rank_) / size_; }
  [[nodiscard]] size_t image(size_t own) const { return own * size_ + rank_; }
  /// After each of this rank's images. Returns about how many all ranks have done.
  size_t advance();
  /// The last meeting. `found` holds this rank's detections, and gets all ranks' in order of image;
  /// an image's id is its index. It also fills in the other ranks' outcomes.
  void gather(Table& found, std::span<ImageOutcome> outcomes);
  /// In place of the next meeting. It does nothing if the last one failed.
  void report(const Error& error);

 private:
  std::vector<std::string> meet(std::string_view bytes);

  Communicator* communicator_;
  size_t rank_ = 0;
  size_t size_ = 1;
  size_t images_ = 0;
  size_t done_ = 0;
  bool in_step_ = true;
};

}  // namespace boresight::detail
