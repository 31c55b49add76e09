// What a tracking evaluation keeps of each frame, and the scores that follow from it.
//
// No track can be judged until its whole sequence is in. So a frame keeps only its ids and IoUs,
// which lets frames arrive in any order and on any rank, and the summary joins them.
#pragma once

#include <map>

#include "boresight/metrics/protocol.h"
#include "boresight/tracking/counts.h"
#include "boresight/tracking/frame.h"

namespace boresight::detail {

struct TrackingFrameState : ImageState {
  std::string video;
  uint32_t number = 0;
  /// By category slot, rising. Only the classes that have a box.
  std::vector<std::pair<uint32_t, TrackedFrame>> classes;

  void write(ByteWriter& out) const override;
  [[nodiscard]] static std::shared_ptr<const ImageState> read(ByteReader& in,
                                                              const Catalog& catalog);
};

/// One whole sequence. It is never saved.
struct TrackingVideoState : ImageState {
  /// `frames` are one video's, in any order. `threshold` is as for count_sequence.
  TrackingVideoState(std::span<const ImageMatches* const> frames, double threshold);

  std::string video;
  size_t frame_count = 0;
  std::map<uint32_t, TrackingCounts> classes;  ///< By category slot.

  void write(ByteWriter& out) const override;
};

/// The videos of the summary's frames, in order of name.
[[nodiscard]] std::vector<TrackingVideoState> join_tracking_frames(const Summary& summary,
                                                                   double threshold);

/// The metrics of all of `videos` together, and of each class. `class_means` adds mHOTA, mMOTA and
/// mIDF1.
[[nodiscard]] Scores tracking_scores(std::span<const TrackingVideoState* const> videos,
                                     const Catalog& catalog, bool class_means);

/// The main metrics, with a line for each video and one for all.
[[nodiscard]] std::string tracking_table(const Scores& scores);

}  // namespace boresight::detail
