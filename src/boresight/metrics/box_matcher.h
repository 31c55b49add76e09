// Pascal's matching rule, which AVA, UCF101-24 and WIDER FACE took over.
#pragma once

#include <algorithm>

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// IoU of corners, in T's precision. With `kExtra` 1 both ends are pixels of the box.
template <typename T, int kExtra>
[[nodiscard]] double corner_iou(const Corners& a, const Corners& b) {
  const auto side = [](double low, double high) {
    return static_cast<T>(high) - static_cast<T>(low) + kExtra;
  };
  const T w = side(std::max(a.x1, b.x1), std::min(a.x2, b.x2));
  if (w <= 0) return 0;
  const T h = side(std::max(a.y1, b.y1), std::min(a.y2, b.y2));
  if (h <= 0) return 0;
  const T both = side(a.x1, a.x2) * side(a.y1, a.y2) + side(b.x1, b.x2) * side(b.y1, b.y2);
  return w * h / (both - w * h);
}

struct BoxRule {
  double (*iou)(const Corners&, const Corners&) = corner_iou<double, 1>;
  double threshold = 0.5;
  bool strictly_above = false;
  bool second_choice = false;  ///< Taken objects are passed over, so another may be the best.
};

/// A rule's IoU, for comparing detections with objects of any category.
[[nodiscard]] std::unique_ptr<Similarity> corner_similarity(const Table& truth, BoxRule rule);

/// Each detection picks the object of its category with the highest IoU, the first among equals,
/// whether or not it is taken. Below the threshold, or on a taken object, it is a false alarm. On
/// an ignored object or a crowd it is neither that nor a hit. There is one lane.
class BoxMatcher : public Matcher {
 public:
  BoxMatcher(const Truth& truth, BoxRule rule) : truth_(truth), rule_(rule) {}

  /// By falling score.
  void match(const ImageInput& image, MatchesBuilder& out) override;

 protected:
  /// Walks `rows` in their order. With `reversed`, the outcomes are stored last first.
  void match_rows(const ImageInput& image, std::span<const uint32_t> objects,
                  std::span<const uint32_t> rows, bool reversed, MatchesBuilder& out);

  const Truth& truth_;

 private:
  struct Target {
    Corners box;
    uint32_t row;
    uint32_t category;
    bool counted;
    bool taken = false;
  };

  BoxRule rule_;
  std::vector<Target> targets_;
  std::vector<uint32_t> scored_;
};

}  // namespace boresight::detail
