// MPJPE and PA-MPJPE of 3D poses, as scored by PaddleDetection's Pose3DEval.
#include <cmath>

#include "boresight/core/sum.h"
#include "boresight/core/text.h"
#include "boresight/formats/poses.h"
#include "boresight/metrics/joint_errors.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum PoseNote { kUnpredicted };

// Of the 24-joint skeleton, only the 14 of LSP are scored.
Skeleton skeleton_of(const Table& table, size_t row) {
  const std::span<const double> values = table.pose(row);
  if (values.size() < 4 * 3)
    fail("{}: a pose needs 4 joints or more, with the hips at 2 and 3; give it as joints",
         table.where(row));
  Skeleton pose;
  for (size_t at = 0; at + 3 <= values.size(); at += 3)
    pose.push_back({values[at], values[at + 1], values[at + 2]});
  if (pose.size() == 24) {
    pose[13] = pose[18];
    pose.resize(14);
  }
  return pose;
}

// Only a sample that is scored has these.
struct PoseErrors : ImageState {
  std::array<double, 2> errors = {};  // MPJPE and PA-MPJPE, in the joints' unit.

  void write(ByteWriter& out) const override {
    for (const double error : errors) out.number(error);
  }
};

class PoseComparer : public Matcher {
 public:
  explicit PoseComparer(const Truth& truth) : truth_(truth.table) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    if (image.objects.empty() || (truth_.flags[image.objects[0]] & kIgnore) != 0) return;
    if (image.rows.empty()) {
      out.profile.notes[kUnpredicted] = 1;
      return;
    }
    const Skeleton found = skeleton_of(image.found, image.rows[0]);
    for (const uint32_t row : image.rows.subspan(1)) {
      if (skeleton_of(image.found, row) != found)
        fail("{}: the sample has another pose already; give each an id of its own",
             image.found.where(row));
    }
    const Skeleton truth = skeleton_of(truth_, image.objects[0]);
    if (found.size() != truth.size()) {
      fail("{}: there are {} joints, but {} in {}; give both the same skeleton",
           image.found.where(image.rows[0]), image.found.pose(image.rows[0]).size() / 3,
           truth_.pose(image.objects[0]).size() / 3, truth_.source);
    }
    PoseErrors state;
    state.errors = {pelvis_aligned_error(found, truth), procrustes_aligned_error(found, truth)};
    for (const double error : state.errors) {
      if (!std::isfinite(error))
        fail("{}: the joints are too far out to compare. Has the model diverged?",
             image.found.where(image.rows[0]));
    }
    out.keep(state);
  }

 private:
  const Table& truth_;
};

class PoseProtocol : public Protocol {
 public:
  explicit PoseProtocol(const Settings& settings)
      : flags_(setting<std::string>(settings, "valid")),
        to_millimetres_(setting<std::string>(settings, "joint_unit") == "mm" ? 1 : 1000) {}

  [[nodiscard]] Traits traits() const override { return {.takes_classless = true}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path,
                                 size_t /*threads*/) const override {
    flags_were_read_ = true;
    return read_poses(path, Side::kTruth, flags_);
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t /*threads*/) const override {
    Table found = read_poses(path, Side::kDetections);
    if (!truth.table.source.empty() && found.size() != truth.table.size()) {
      fail("{}: there are {}, but {} in {}; they are paired by their order, so give one for each",
           found.source, counted(found.size(), "pose"), truth.table.size(), truth.table.source);
    }
    return found;
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    if (!flags_.empty() && !flags_were_read_)
      fail(
          "`valid` is for ground truth in a file; give arrays their flags as they are "
          "added");
    double extent = 0;
    for (size_t slot = 0; slot < truth.catalog.images.size(); ++slot) {
      for (const uint32_t row : truth.objects[slot]) {
        if (row != truth.objects[slot][0])
          fail("{}: the sample has another pose already; give each an id of its own",
               truth.table.where(row));
        const Skeleton pose = skeleton_of(truth.table, row);
        for (size_t axis = 0; axis < 3; ++axis)
          extent = std::max(extent, std::abs(pose[0][axis] - pose[2][axis]));
      }
    }
    if (extent * to_millimetres_ < 20'000) return {};
    return {
        str("{}: a pose is over 20 metres across. If the joints are in millimetres, pass "
            "`joint_unit=\"mm\"`.",
            truth.table.source)};
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<PoseComparer>(truth);
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& /*catalog*/) const override {
    const auto state = std::make_shared<PoseErrors>();
    for (double& error : state->errors) error = in.number<double>();
    return state;
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    Scores scores{.metrics = {{"MPJPE", {}, false}, {"PA-MPJPE", {}, false}}};
    for (size_t kind = 0; kind < scores.metrics.size(); ++kind) {
      std::vector<double> errors;
      for (const ImageMatches* sample : summary.images) {
        if (const auto* state = sample->state_as<PoseErrors>())
          errors.push_back(state->errors[kind]);
      }
      if (!errors.empty())
        scores.metrics[kind].value =
            pairwise_sum(errors) / static_cast<double>(errors.size()) * to_millimetres_;
    }
    scores.table = metrics_table(scores.metrics, " mm");
    if (const size_t count = summary.total.notes[kUnpredicted]; count > 0) {
      scores.warnings.push_back(str("There is no prediction for {}, and the means leave them out.",
                                    counted(count, "valid pose")));
    }
    return scores;
  }

 private:
  std::string flags_;
  mutable bool flags_were_read_ = false;
  double to_millimetres_;
};

}  // namespace

void add_pose3d_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back(
      {"pose3d",
       {{"valid", SettingSpec::kPath,
         "3D poses: a .npy or JSON file with a 0 or 1 for each sample"},
        {"joint_unit", SettingSpec::kText, "3D poses: the unit of the joints", {"m", "mm"}}},
       [](const Settings& given) { return std::make_unique<PoseProtocol>(given); },
       [](const std::filesystem::path& truth) {
         return truth.extension() == ".npy" ||
                (truth.extension() == ".json" &&
                 file_sample(truth).find("\"has_3d_joints\"") != std::string::npos);
       }});
}

}  // namespace boresight::detail
