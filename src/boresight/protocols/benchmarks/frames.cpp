// UCF101-24 and JHMDB-21 frame-mAP, as scored by YOWOv2 and by ACT.
#include "boresight/core/text.h"
#include "boresight/metrics/box_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"
#include "boresight/protocols/video_protocol.h"

namespace boresight::detail {
namespace {

enum FramesNote { kInStrayVideo };

class FrameMatcher : public BoxMatcher {
 public:
  FrameMatcher(const Truth& truth, BoxRule rule, const VideoProtocol& protocol)
      : BoxMatcher(truth, rule), protocol_(protocol) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    BoxMatcher::match(image, out);
    if (image.slot == kNone && !protocol_.knows_video(protocol_.video_of(*image.id).str()))
      out.profile.notes[kInStrayVideo] = image.rows.size();
  }

 private:
  const VideoProtocol& protocol_;
};

class FramesProtocol : public VideoProtocol {
 public:
  FramesProtocol(const Settings& settings, bool act, bool all_frames)
      : VideoProtocol(settings, all_frames ? Frames::kAll : Frames::kAnnotated),
        act_(act),
        all_frames_(all_frames),
        subset_(settings.contains("image_ids")),
        threshold_(iou_threshold_from(settings)) {}

  [[nodiscard]] Traits traits() const override {
    return {.unknown_images =
                all_frames_ && !subset_ ? UnknownImages::kScore : UnknownImages::kSkip};
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<FrameMatcher>(truth, rule(), *this);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    Scores scores = mean_ap_scores(summary, act_ ? trapezoid_ap : all_points_ap);
    if (const size_t count = summary.total.notes[kInStrayVideo]; count > 0) {
      scores.warnings.push_back(
          str("The videos of {} are not in the ground truth, so they count as false. Check the "
              "names, or list the videos to score in `videos`.",
              counted(count, "detection")));
    }
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    return mean_ap_recipe(act_ ? trapezoid_ap : all_points_ap, threshold_);
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return corner_similarity(truth.table, rule());
  }

 private:
  [[nodiscard]] BoxRule rule() const {
    return {.iou = act_ ? corner_iou<float, 1> : corner_iou<double, 1>,
            .threshold = threshold_,
            .second_choice = act_};
  }

  bool act_;
  bool all_frames_;
  bool subset_;
  double threshold_;
};

}  // namespace

void add_frames_protocols(std::vector<ProtocolSpec>& specs) {
  const std::vector<SettingSpec> settings = {
      {"all_frames", SettingSpec::kFlag, "Also score detections on frames without ground truth"},
      videos_setting(),
      iou_threshold_setting()};
  for (const bool act : {false, true}) {
    specs.push_back({act ? "frames-act" : "frames", settings, [act](const Settings& given) {
                       return std::make_unique<FramesProtocol>(
                           given, act, act || setting<bool>(given, "all_frames"));
                     }});
  }
}

}  // namespace boresight::detail
