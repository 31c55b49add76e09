#include "boresight/quantize/agreement.h"

#include <algorithm>
#include <array>

#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

// Near the mean of COCO's sigmas, for skeletons that have none.
constexpr double kAnySigma = 0.07;
// A person's area over that of the box, which stands in for it.
constexpr double kBodyShare = 0.53;

struct FoundRow {
  const Table& table;
  size_t row;
};

double outline_overlap(FoundRow a, FoundRow b) {
  const QuadView first = a.table.quad_at(a.row);
  const QuadView second = b.table.quad_at(b.row);
  // The equalities also hold for shapes without area.
  if (first.empty() || second.empty()) {
    if (a.table.box[a.row] == b.table.box[b.row]) return 1;
    return box_iou(a.table.xywh(a.row), b.table.xywh(b.row));
  }
  if (std::ranges::equal(first, second)) return 1;
  const double shared = quad_overlap(first, second);
  return shared > 0 ? shared / (quad_area(first) + quad_area(second) - shared) : 0;
}

double masks_overlap(FoundRow a, FoundRow b, std::array<MaskCodec, 2>& codecs) {
  const auto edges_of = [](FoundRow one, MaskCodec& codec) {
    if (!one.table.has_mask(one.row)) return EdgeView();
    const StoredMask& mask = one.table.mask[one.row];
    return codec.expand(mask, mask.height, mask.width);
  };
  const EdgeView first = edges_of(a, codecs[0]);
  const EdgeView second = edges_of(b, codecs[1]);
  if (std::ranges::equal(first, second)) return 1;
  return mask_iou(mask_overlap(first, second), mask_area(first), mask_area(second), false);
}

// Every point counts, since AP takes no notice of a detection's confidence in one.
double poses_overlap(FoundRow a, FoundRow b) {
  const std::span<const double> first = a.table.pose(a.row);
  const std::span<const double> second = b.table.pose(b.row);
  if (std::ranges::equal(first, second)) return 1;
  if (first.size() != second.size()) return 0;
  std::vector<double> sigmas = coco_keypoint_sigmas();
  if (3 * sigmas.size() != first.size()) sigmas.assign(first.size() / 3, kAnySigma);
  std::vector<double> visible(first.begin(), first.end());
  for (size_t i = 2; i < visible.size(); i += 3) visible[i] = 1;
  const Box box = a.table.xywh(a.row);
  KeypointSimilarity oks(sigmas);
  oks.set_object(visible, box, kBodyShare * (box.area() + b.table.xywh(b.row).area()) / 2);
  return oks.to(second);
}

double best_likeness(FoundRow one, const Table& others, std::array<MaskCodec, 2>& codecs) {
  const Id& label = one.table.category_ids[one.table.category[one.row]];
  double best = 0;
  for (size_t row = 0; row < others.size(); ++row) {
    if (others.category_ids[others.category[row]] != label) continue;
    const auto [lower, higher] = std::minmax(one.table.score[one.row], others.score[row]);
    const double scores = lower == higher ? 1 : lower / higher;
    const FoundRow other{others, row};
    const double outline = outline_overlap(one, other);
    if (scores * outline <= best) continue;
    best = std::max(best, scores * std::min({outline, masks_overlap(one, other, codecs),
                                             poses_overlap(one, other)}));
  }
  return best;
}

}  // namespace

double disagreement(std::span<const Table> a, std::span<const Table> b) {
  std::array<MaskCodec, 2> codecs;
  double lost = 0;
  double total = 0;
  const auto compare = [&](const Table& ours, const Table& theirs) {
    for (size_t row = 0; row < ours.size(); ++row) {
      const double unlike = 1 - best_likeness({ours, row}, theirs, codecs);
      const double weight = ours.score[row] * ours.score[row];
      lost += weight * unlike * unlike;
      total += weight;
    }
  };
  for (size_t image = 0; image < a.size(); ++image) {
    compare(a[image], b[image]);
    compare(b[image], a[image]);
  }
  return total > 0 ? lost / total : 0;
}

}  // namespace boresight::detail
