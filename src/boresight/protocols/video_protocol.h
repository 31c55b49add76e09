// What frame-mAP, video-mAP and tracking share: their frames' ids, and the list of videos.
#pragma once

#include <map>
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
    kTubes,  ///< All, and every image must have a video and a frame, or an id that names them.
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

 protected:
  /// Ground truth; or if `truth` is given, results for it. By default, box files or tubes.
  [[nodiscard]] virtual Table read(const std::filesystem::path& path, const Table* truth,
                                   size_t threads) const;
  /// Null without a list.
  [[nodiscard]] const std::set<std::string>* chosen() const;

 private:
  /// Gives `aliases_` the frames whose ids do not name their video and number.
  void find_aliases(const Table& truth);
  void respell(Table& table) const;

  Frames frames_;
  std::string list_path_;
  mutable std::optional<std::set<std::string>> chosen_;  // Read with the ground truth.
  std::set<std::string> known_;
  IdIndex annotated_;
  std::map<Id, Id> aliases_;
};

}  // namespace boresight::detail
