#include "boresight/infer/shares.h"

#include <utility>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco.h"
#include "boresight/formats/coco_writer.h"

namespace boresight::detail {
namespace {

constexpr char kFine = '+';
constexpr char kFailed = '!';

}  // namespace

Shares::Shares(Communicator* communicator) : communicator_(communicator) {
  if (communicator == nullptr) return;
  const int rank = communicator->rank();
  const int size = communicator->size();
  if (rank < 0 || rank >= size) fail("the rank is {} of {}; ranks count from 0", rank, size);
  rank_ = rank;
  size_ = size;
}

std::vector<std::string> Shares::meet(std::string_view bytes) {
  in_step_ = false;
  std::vector<std::string> all = communicator_->all_gather(kFine + std::string(bytes));
  if (all.size() != size_) fail("all_gather gave {} parts for {} ranks", all.size(), size_);
  for (size_t rank = 0; rank < size_; ++rank) {
    const bool fine = all[rank].starts_with(kFine);
    all[rank].erase(0, 1);
    if (!fine) throw Error(str("rank {} failed: {}", rank, all[rank]));
  }
  in_step_ = true;
  return all;
}

void Shares::report(const Error& error) {
  if (size_ > 1 && in_step_) communicator_->all_gather(kFailed + std::string(error.what()));
}

void Shares::begin(size_t images, uint64_t fingerprint, Receiver receiver) {
  receiver_ = std::move(receiver);
  images_ = images;
  if (size_ == 1) return;
  const std::vector<std::string> all =
      meet(str("{} ({:x})", counted(images, "image"), fingerprint));
  for (size_t rank = 1; rank < size_; ++rank) {
    if (all[rank] == all[0]) continue;
    in_step_ = false;
    fail("rank 0 has {} and rank {} has {}; give every rank the same images", all[0], rank,
         all[rank]);
  }
}

size_t Shares::add(ImageOutcome outcome) {
  constexpr size_t kImagesBetweenMeetings = 256;
  if (size_ == 1) {
    receiver_(done_, std::move(outcome));
    return ++done_;
  }
  ByteWriter out;
  out.number(outcome.size.width);
  out.number(outcome.size.height);
  out.text(outcome.error);
  // COCO's results hold every kind of shape, and their numbers read back to the same bits.
  out.text(outcome.found.size() > 0 ? coco_results_json(outcome.found) : "");
  unsent_ += out.bytes;
  ++done_;
  if (done_ % kImagesBetweenMeetings == 0 && done_ <= images_ / size_)
    receive(meet(std::exchange(unsent_, {})), done_ * size_);
  return done_ == own_count() ? images_ : done_ * size_;
}

void Shares::finish() {
  if (size_ == 1) return;
  const std::vector<std::string> parts = meet(unsent_);
  in_step_ = false;
  receive(parts, images_);
}

void Shares::receive(const std::vector<std::string>& parts, size_t end) {
  const std::string source = "the detections of another rank";
  std::vector<ByteReader> readers;
  for (const std::string& part : parts) readers.emplace_back(part, source);
  for (; received_ < end; ++received_) {
    ByteReader& in = readers[received_ % size_];
    ImageOutcome outcome{{in.number<int>(), in.number<int>()}, std::string(in.text())};
    if (const std::string_view json = in.text(); !json.empty()) {
      outcome.found =
          read_coco_results(Input(std::string(json), source), {.masks = true, .keypoints = true});
    }
    receiver_(received_, std::move(outcome));
  }
}

}  // namespace boresight::detail
