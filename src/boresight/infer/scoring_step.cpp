#include "boresight/infer/scoring_step.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {

ScoringStep::ScoringStep(const std::filesystem::path& ground_truth,
                         const std::filesystem::path& images, Settings settings, int threads,
                         const std::string& shape) {
  Settings for_boxes = settings;
  if (!shape.empty() && !settings.contains("iou_type")) for_boxes.erase("keypoint_sigmas");
  open(ground_truth, images, for_boxes, threads);
  if (shape.empty() || settings.contains("iou_type") ||
      std::ranges::count(choose_protocol(settings, ground_truth).settings, "iou_type",
                         &SettingSpec::name) == 0)
    return;
  const char* const noun = shape == "segm"  ? "masks"
                           : shape == "obb" ? "rotated boxes"
                                            : "keypoints";
  const std::shared_ptr<Evaluator> of_boxes = evaluator_;
  settings.emplace("iou_type", shape);
  try {
    open(ground_truth, images, settings, threads);
    note_ = str(
        "These are the scores of the model's {}. For its upright boxes, pass `iou_type=\"bbox\"`.",
        noun);
  } catch (const InvalidInput& error) {
    evaluator_ = of_boxes;
    note_ =
        str("These are the scores of the model's upright boxes, for its {} cannot be scored: {}.",
            noun, error.what());
  }
}

void ScoringStep::open(const std::filesystem::path& ground_truth,
                       const std::filesystem::path& images, Settings settings, int threads) {
  // `names` are the model's, and must not replace those that a dataset has for its own indices.
  Settings::node_type names = settings.extract("names");
  evaluator_ = std::make_shared<Evaluator>(ground_truth, settings, threads);
  const size_t given = settings.size();
  const std::vector<SettingSpec>& taken = choose_protocol(settings, ground_truth).settings;
  const bool has_numbered_names =
      truth().classes_are_indices &&
      !std::ranges::all_of(truth().categories, &std::string::empty, &CategoryInfo::name);
  if (truth().named_by_file && !has_numbered_names &&
      std::ranges::count(taken, "names", &SettingSpec::name) > 0)
    settings.insert(std::move(names));
  if (truth().in_fractions && !images.empty()) settings.emplace("image_dir", images.native());
  if (settings.size() > given)
    evaluator_ = std::make_shared<Evaluator>(ground_truth, settings, threads);
}

const Table& ScoringStep::truth() const { return Evaluation::of(*evaluator_).truth().table; }

std::span<const uint32_t> ScoringStep::images() const {
  return Evaluation::of(*evaluator_).truth().table_image;
}

Scores ScoringStep::score(const Detections& found) {
  evaluator_->add(found);
  Scores scores = evaluator_->compute(Missing::kError);
  if (!note_.empty()) scores.notes.push_back(note_);
  return scores;
}

}  // namespace boresight::detail
