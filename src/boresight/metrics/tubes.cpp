#include "boresight/metrics/tubes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "boresight/core/interrupt.h"
#include "boresight/metrics/box_matcher.h"

namespace boresight::detail {
namespace {

constexpr size_t kMostTubes = 3;
constexpr double kTubeNmsIou = 0.3;

// The reference links in single precision, and near ties between paths are common.
struct LinkBox {
  float x1, y1, x2, y2, score;
};

float link_weight(const LinkBox& a, const LinkBox& b) {
  const float w = (a.x2 - a.x1) + (b.x2 - b.x1) - (std::max(a.x2, b.x2) - std::min(a.x1, b.x1));
  const float h = (a.y2 - a.y1) + (b.y2 - b.y1) - (std::max(a.y2, b.y2) - std::min(a.y1, b.y1));
  const float both = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
  const float iou = w <= 0 || h <= 0 ? 0 : w * h / (both - w * h);
  return iou + (a.score + b.score) + 0.5F * (a.score * b.score);
}

// The boxes that paths may still use, frame by frame.
class Trellis {
 public:
  // A frame without boxes gets a copy of the nearest frame's, the earlier of two.
  Trellis(std::span<const FrameBox> boxes, uint32_t first, uint32_t last) : first_(first) {
    const auto end_of_frame = [&](size_t at) {
      const uint32_t frame = boxes[at].frame;
      while (at < boxes.size() && boxes[at].frame == frame) ++at;
      return at;
    };
    size_t begin = 0;
    size_t end = end_of_frame(0);
    for (uint32_t frame = first; frame <= last; ++frame) {
      if (end < boxes.size() && boxes[end].frame + boxes[begin].frame < 2 * frame)
        end = end_of_frame(begin = end);
      frames_.push_back({nodes_.size(), nodes_.size() + end - begin});
      for (const FrameBox& one : boxes.subspan(begin, end - begin)) {
        nodes_.push_back({{static_cast<float>(one.box.x1), static_cast<float>(one.box.y1),
                           static_cast<float>(one.box.x2), static_cast<float>(one.box.y2),
                           static_cast<float>(one.score)}});
      }
    }
  }

  [[nodiscard]] bool exhausted() const {
    return std::any_of(frames_.begin(), frames_.end(),
                       [](const Frame& f) { return f.begin == f.end; });
  }

  // Viterbi, from the end. The first box wins every tie.
  Tube take_best_path() {
    for (size_t t = frames_.size() - 1; t-- > 0;) {
      if (t % 64 == 0) check_interrupt();
      const Frame& later = frames_[t + 1];
      for (size_t i = frames_[t].begin; i < frames_[t].end; ++i) {
        for (size_t j = later.begin; j < later.end; ++j) {
          const float total = link_weight(nodes_[i].box, nodes_[j].box) + nodes_[j].best;
          if (j == later.begin || total > nodes_[i].best) nodes_[i] = {nodes_[i].box, total, j};
        }
      }
    }
    size_t at = frames_[0].begin;
    for (size_t i = at; i < frames_[0].end; ++i) at = nodes_[i].best > nodes_[at].best ? i : at;
    std::vector<FrameBox> path;
    for (Frame& frame : frames_) {
      const Node node = nodes_[at];
      path.push_back({static_cast<uint32_t>(first_ + path.size()),
                      {node.box.x1, node.box.y1, node.box.x2, node.box.y2},
                      node.box.score});
      std::move(nodes_.begin() + at + 1, nodes_.begin() + frame.end--, nodes_.begin() + at);
      at = node.next;
    }
    return Tube(std::move(path));
  }

 private:
  struct Node {
    LinkBox box;
    float best = 0;
    size_t next = 0;
  };
  struct Frame {
    size_t begin, end;
  };

  uint32_t first_;
  std::vector<Node> nodes_;
  std::vector<Frame> frames_;
};

}  // namespace

Tube::Tube(std::vector<FrameBox> boxes) : path(std::move(boxes)), score(path[0].score) {
  // Summed as differences, so that a score that all boxes share comes out exactly.
  double excess = 0;
  for (const FrameBox& box : path) excess += box.score - score;
  const double mean = score + excess / static_cast<double>(path.size());
  if (!std::isnan(mean)) score = mean;
}

double tube_iou(const Tube& a, const Tube& b) {
  const auto [earliest, from] = std::minmax(a.path.front().frame, b.path.front().frame);
  const auto [to, latest] = std::minmax(a.path.back().frame, b.path.back().frame);
  if (to <= from) return 0;
  double sum = 0;
  auto other = b.path.begin();
  for (const FrameBox& one : a.path) {
    while (other != b.path.end() && other->frame < one.frame) ++other;
    if (other != b.path.end() && other->frame == one.frame)
      sum += corner_iou<double, 1>(one.box, other->box);
  }
  return sum / (latest - earliest + 1);
}

std::vector<Tube> link_tubes(std::span<const FrameBox> boxes, uint32_t first, uint32_t last) {
  if (boxes.empty()) return {};
  std::vector<Tube> linked;
  for (Trellis trellis(boxes, first, last); linked.size() < kMostTubes && !trellis.exhausted();)
    linked.push_back(trellis.take_best_path());
  std::stable_sort(linked.begin(), linked.end(),
                   [](const Tube& a, const Tube& b) { return a.score < b.score; });
  std::vector<Tube> kept;
  for (auto tube = linked.rbegin(); tube != linked.rend(); ++tube) {
    const auto overlaps = [&](const Tube& better) { return tube_iou(*tube, better) > kTubeNmsIou; };
    if (std::none_of(kept.begin(), kept.end(), overlaps)) kept.push_back(std::move(*tube));
  }
  return kept;
}

}  // namespace boresight::detail
