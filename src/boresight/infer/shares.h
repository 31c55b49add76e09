// Sharing images out between ranks, and bringing their outcomes together.
#pragma once

#include <functional>

#include "boresight/core/communicator.h"
#include "boresight/core/error.h"
#include "boresight/core/image_size.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

struct ImageOutcome {
  ImageSize size;
  std::string error;  ///< If it was skipped.
  Table found;        ///< With boxes as x, y, width and height.
};

/// Rank r has the images r, r + size, and so on. Ranks meet now and then to exchange outcomes, so
/// that few are held and one's failure soon stops them all. At a meeting, another's failure throws
/// Error with its message.
class Shares {
 public:
  /// Gets the outcomes of all ranks' images, in order of image.
  using Receiver = std::function<void(size_t image, ImageOutcome outcome)>;

  /// Null is a job of one process.
  explicit Shares(Communicator* communicator);

  [[nodiscard]] bool is_alone() const { return size_ == 1; }
  [[nodiscard]] bool is_first() const { return rank_ == 0; }

  /// A meeting. Throws unless every rank has the same `fingerprint` of its list of images.
  void begin(size_t images, uint64_t fingerprint, Receiver receiver);
  [[nodiscard]] size_t own_count() const { return (images_ + size_ - 1 - rank_) / size_; }
  [[nodiscard]] size_t image(size_t own) const { return own * size_ + rank_; }
  /// Of this rank's next image. Returns about how many all ranks have done.
  size_t add(ImageOutcome outcome);
  /// The last meeting.
  void finish();
  /// In place of the next meeting. It does nothing if the last one failed, or none is to come.
  void report(const Error& error);

 private:
  std::vector<std::string> meet(std::string_view bytes);
  void receive(const std::vector<std::string>& parts, size_t end);

  Communicator* communicator_;
  Receiver receiver_;
  size_t rank_ = 0;
  size_t size_ = 1;
  size_t images_ = 0;
  size_t done_ = 0;      // Of this rank's images.
  size_t received_ = 0;  // Of all.
  std::string unsent_;
  bool in_step_ = true;
};

}  // namespace boresight::detail
