#include "boresight/shapes/local_similarity.h"

#include <algorithm>
#include <cfloat>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/geometry/box_index.h"

namespace boresight::detail {
namespace {

// It has detections, or it would have no pairs.
std::string name_of(const ImageInput& image) {
  return show(image.found.image_ids[image.found.image[image.rows[0]]]);
}

}  // namespace

void check_pair_count(const ImageInput& image, size_t pairs) {
  if (pairs <= kMostPairs) return;
  fail(
      "{}: image {} has more than {} pairs of a detection and an object that overlap, which is the "
      "limit; remove duplicates, lower `max_dets`, or cut the image into tiles",
      image.found.source, name_of(image), kMostPairs);
}

// Rounding keeps the order of two values, so boxes that touch still do as floats.
void LocalSimilarity::Reaches::add(const Corners& box, int label) {
  const auto single = [](double v) {
    return static_cast<float>(std::clamp<double>(v, -FLT_MAX, FLT_MAX));
  };
  boxes_.push_back({{single(box.x1), single(box.y1), single(box.x2), single(box.y2)}, 0, label});
}

void LocalSimilarity::find(const ImageInput& image, std::span<const uint32_t> detections,
                           std::span<const uint32_t> objects, double floor,
                           std::vector<Pair>& pairs) {
  const size_t all_pairs = detections.size() * objects.size();
  if (floor <= 0 && all_pairs > kMostPairs) {
    fail(
        "{}: at a threshold of 0 every pair of a detection and an object counts, and image {} has "
        "more than the limit of {}; raise the threshold, or lower `max_dets`",
        image.found.source, name_of(image), kMostPairs);
  }
  if (floor <= 0 || all_pairs <= pairs_per_shape_ * (detections.size() + objects.size())) {
    compare(image, detections, objects, floor, pairs);
    return check_pair_count(image, pairs.size());
  }
  Reaches reaches;
  std::vector<uint32_t> owners;
  for (uint32_t d = 0; d < detections.size(); ++d) {
    reach_of_detection(image, detections[d], floor, reaches);
    owners.resize(reaches.boxes_.size(), d);
  }
  const BoxIndex index(reaches.boxes_, true);
  std::vector<uint32_t> last_seen_by(detections.size(), kNone);
  std::vector<uint32_t> near, rows;
  for (uint32_t o = 0; o < objects.size(); ++o) {
    check_interrupt();
    reaches.boxes_.clear();
    reach_of_object(image, objects[o], floor, reaches);
    near.clear();
    rows.clear();
    for (const Detection& reach : reaches.boxes_) {
      index.search(reach, 0, [&](uint32_t box) {
        if (std::exchange(last_seen_by[owners[box]], o) == o) return;
        near.push_back(owners[box]);
        rows.push_back(detections[owners[box]]);
      });
    }
    if (near.empty()) continue;
    const size_t first = pairs.size();
    compare(image, rows, objects.subspan(o, 1), floor, pairs);
    for (Pair& pair : std::span(pairs).subspan(first))
      pair = {near[pair.detection], o, pair.similarity};
    check_pair_count(image, pairs.size());
  }
}

}  // namespace boresight::detail
