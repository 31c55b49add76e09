// What frame-mAP and video-mAP share: their files, their frames' ids, and the list of videos.
#pragma once

#include <set>

#include "boresight/core/setting_spec.h"
#include "boresight/formats/tube_files.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

[[nodiscard]] SettingSpec videos_setting();

/// Detections in videos that the ground truth lacks reach the matcher, unless a list leaves them
/// out.
class VideoProtocol : public Protocol {
 public:
  enum class Frames {
    kAnnotated,  ///< Drop detections on the frames of a known video that the ground truth lacks.
    kAll,
    kTubes,  ///< All, and every id must name a video and a frame.
  };
  VideoProtocol(const Settings& settings, Frames frames);

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override;
  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override;
  void prepare_truth(Table& truth) override;
  void prepare_detections(Table& found) const override;
  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override;
  [[nodiscard]] Id video_of(const Id& image) const override;

  [[nodiscard]] bool knows_video(const std::string& key) const { return known_.contains(key); }

 private:
  [[nodiscard]] Table read(const std::filesystem::path& path, Side side, size_t threads) const;
  void respell(Table& table) const;
  /// Null without a list.
  [[nodiscard]] const std::set<std::string>* chosen() const;

  Frames frames_;
  std::string list_path_;
  mutable std::optional<std::set<std::string>> chosen_;  // Read with the ground truth.
  std::set<std::string> known_;
  IdIndex annotated_;
};

}  // namespace boresight::detail
