#include "boresight/quantize/agreement.h"

#include <algorithm>

#include "boresight/geometry/box.h"

namespace boresight::detail {
namespace {

double likeness(const Detection& a, const Detection& b) {
  if (a.label != b.label) return 0;
  if (a == b) return 1;  // Even for an empty box.
  const auto box = [](const auto& xyxy) { return box_from({xyxy[0], xyxy[1], xyxy[2], xyxy[3]}); };
  const auto [lower, higher] = std::minmax(a.score, b.score);
  return box_iou(box(a.xyxy), box(b.xyxy)) * lower / higher;
}

}  // namespace

double disagreement(const DetectionsByImage& a, const DetectionsByImage& b) {
  double lost = 0;
  double total = 0;
  const auto compare = [&](const auto& ours, const auto& theirs) {
    for (const Detection& one : ours) {
      double best = 0;
      for (const Detection& other : theirs) best = std::max(best, likeness(one, other));
      const double weight = static_cast<double>(one.score) * one.score;
      lost += weight * (1 - best) * (1 - best);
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
