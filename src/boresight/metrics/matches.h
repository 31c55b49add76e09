// The outcome of matching one image, in a form that every protocol shares.
//
// A protocol scores under several conditions at once, its lanes: COCO has one for each area range
// and IoU threshold. In each lane a detection is a hit (true positive), a false alarm (false
// positive) or neither (ignored), and an object is counted or not. Those are bits, in `words`
// 64-bit words. Whatever else a protocol keeps of an image is its own type, an ImageState.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "boresight/core/bytes.h"
#include "boresight/core/memory.h"
#include "boresight/labels/id_index.h"

namespace boresight::detail {

[[nodiscard]] constexpr size_t words_for(size_t lanes) { return (lanes + 63) / 64; }
[[nodiscard]] inline bool has_lane(const uint64_t* bits, size_t lane) {
  return (bits[lane / 64] >> lane % 64 & 1) != 0;
}
inline void set_lane(uint64_t* bits, size_t lane) { bits[lane / 64] |= uint64_t{1} << lane % 64; }

/// A view of 2 + 2 * words words: the score, the category and rank, the hits, the false alarms.
struct DetectionOutcome {
  const uint64_t* data;

  [[nodiscard]] double score() const { return std::bit_cast<double>(data[0]); }
  [[nodiscard]] uint32_t category() const { return static_cast<uint32_t>(data[1]); }
  /// The protocol's to define. For COCO, its place among the image's detections of its category.
  [[nodiscard]] uint32_t rank() const { return static_cast<uint32_t>(data[1] >> 32); }
  [[nodiscard]] const uint64_t* hits() const { return data + 2; }
  [[nodiscard]] const uint64_t* false_alarms(size_t words) const { return data + 2 + words; }
};

/// Counts about one image's detections. Added up, they give the warnings.
struct Profile {
  double lowest_score = std::numeric_limits<double>::infinity();
  double highest_score = -std::numeric_limits<double>::infinity();
  uint64_t detections = 0;
  uint64_t unknown_category = 0;
  uint64_t duplicates = 0;
  uint64_t boxes = 0;                  ///< Given, not derived. Of those:
  uint64_t fractional = 0;             ///< every value is about 1 or less,
  uint64_t like_corners = 0;           ///< the width is at least x and the height at least y,
  uint64_t outside = 0;                ///< it reaches well past the image,
  uint64_t negative = 0;               ///< its width or height is negative.
  std::array<uint64_t, 4> notes = {};  ///< The protocol's own counts.
};

/// Base of what a protocol keeps of an image beside outcome bits: pixel counts, tracks, errors.
/// It never changes once kept, and holds no pointer into the input.
class ImageState {
 public:
  virtual ~ImageState() = default;
  /// At least one byte, and equal bytes for equal states. Protocol::read_state is the inverse. A
  /// change of layout needs a new Traits::state_version.
  virtual void write(ByteWriter& out) const = 0;
};

/// What `state` writes. Empty for null.
[[nodiscard]] inline std::string state_bytes(const ImageState* state) {
  ByteWriter out;
  if (state != nullptr) state->write(out);
  return std::move(out.bytes);
}

/// One image's matches.
struct ImageMatches {
  uint32_t slot = 0;  ///< In the catalog. kNone for an image that the ground truth lacks.
  Profile profile;
  std::span<const uint64_t> detections;  ///< DetectionOutcomes. Equal scores rank in this order.
  std::span<const uint64_t> objects;     ///< For each: its category, then the lanes that count it.
  std::shared_ptr<const ImageState> state;

  /// Null if none was kept. `State` must be the type that this protocol keeps.
  template <std::derived_from<ImageState> State>
  [[nodiscard]] const State* state_as() const {
    return static_cast<const State*>(state.get());
  }
};

/// The rows behind one image's matches, and which object each detection took in one lane.
struct Assignment {
  size_t lane = 0;
  std::vector<uint32_t> object_rows;     ///< For each object: its row in the ground truth.
  std::vector<uint32_t> detection_rows;  ///< For each outcome: its row in the results,
  std::vector<uint32_t> taken;           ///< and the row of the object that it hit, or kNone.
};

/// Collects one image's matches.
class MatchesBuilder {
 public:
  explicit MatchesBuilder(size_t words) : words_(words) {}

  /// Returns its index. Its bits start as zeros. `row` is kNone for what is not one row, as a tube.
  size_t add_detection(double score, uint32_t category, uint32_t rank, uint32_t row = kNone) {
    if (assignment != nullptr) [[unlikely]]
      record_detection(row);
    const size_t at = count_ * stride();
    if (detections_.size() < at + stride()) detections_.resize(2 * (at + stride()));
    detections_[at] = std::bit_cast<uint64_t>(score);
    detections_[at + 1] = uint64_t{rank} << 32 | category;
    return count_++;
  }
  /// Valid until the next add_detection.
  [[nodiscard]] uint64_t* hits(size_t index) { return &detections_[index * stride() + 2]; }
  [[nodiscard]] uint64_t* false_alarms(size_t index) { return hits(index) + words_; }
  [[nodiscard]] DetectionOutcome detection(size_t index) const {
    return {&detections_[index * stride()]};
  }
  [[nodiscard]] size_t detection_count() const { return count_; }

  /// Returns the lanes in which it counts, zeros so far. Valid until the next add_object.
  uint64_t* add_object(uint32_t category, uint32_t row = kNone) {
    if (assignment != nullptr) [[unlikely]]
      assignment->object_rows.push_back(row);
    objects_.push_back(category);
    objects_.resize(objects_.size() + words_);
    return &objects_[objects_.size() - words_];
  }

  /// Says which object a detection hit in `lanes`, the bits of one word. It sets no bit.
  void record_hit(size_t index, uint32_t object_row, uint64_t lanes, size_t word = 0) const {
    if (assignment == nullptr || assignment->lane / 64 != word) [[likely]]
      return;
    if (has_lane(&lanes, assignment->lane % 64)) assignment->taken[index] = object_row;
  }

  template <std::derived_from<ImageState> State>
  void keep(State state) {
    state_ = std::make_shared<const State>(std::move(state));
  }

  Profile profile;
  Assignment* assignment = nullptr;  ///< Point it at an empty one to have that filled.

  /// Moves what was collected to `arena`, and starts afresh.
  [[nodiscard]] ImageMatches finish(uint32_t slot, Arena& arena) {
    const std::span used(detections_.data(), count_ * stride());
    ImageMatches matches{slot, profile, arena.copy<uint64_t>(used), arena.copy<uint64_t>(objects_),
                         std::move(state_)};
    std::fill(used.begin(), used.end(), 0);
    count_ = 0;
    objects_.clear();
    profile = {};
    return matches;
  }

 private:
  [[nodiscard]] size_t stride() const { return 2 + 2 * words_; }
  [[gnu::noinline]] void record_detection(uint32_t row) const {
    assignment->detection_rows.push_back(row);
    assignment->taken.push_back(kNone);
  }

  size_t words_;
  size_t count_ = 0;
  std::vector<uint64_t> detections_;
  std::vector<uint64_t> objects_;
  std::shared_ptr<const ImageState> state_;
};

}  // namespace boresight::detail
