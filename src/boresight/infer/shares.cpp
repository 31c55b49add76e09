#include "boresight/infer/shares.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/labels/instances.h"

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

void Shares::begin(size_t images, uint64_t fingerprint) {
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

size_t Shares::advance() {
  constexpr size_t kImagesBetweenMeetings = 256;
  ++done_;
  if (done_ % kImagesBetweenMeetings == 0 && size_ > 1 && done_ <= images_ / size_) meet("");
  return done_ == own_count() ? images_ : done_ * size_;
}

void Shares::gather(Table& found, std::span<ImageOutcome> outcomes) {
  if (size_ == 1) return;
  // COCO's results hold every kind of shape, and their numbers read back to the same bits.
  ByteWriter out;
  out.text(coco_results_json(found));
  for (size_t i = rank_; i < images_; i += size_) {
    out.number(outcomes[i].size.width);
    out.number(outcomes[i].size.height);
    out.text(outcomes[i].error);
  }
  const std::vector<std::string> parts = meet(out.bytes);
  in_step_ = false;
  Table all;
  for (size_t rank = 0; rank < size_; ++rank) {
    const std::string source = str("the detections of rank {}", rank);
    ByteReader in(parts[rank], source);
    append_rows(all, read_coco_results(Input(std::string(in.text()), source),
                                       {.masks = true, .keypoints = true}));
    for (size_t i = rank; i < images_; i += size_)
      outcomes[i] = {{in.number<int>(), in.number<int>()}, std::string(in.text())};
  }
  std::vector<uint32_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](uint32_t row) { return all.image_ids[all.image[row]].integer(); });
  found = all.gather(order);
}

}  // namespace boresight::detail
