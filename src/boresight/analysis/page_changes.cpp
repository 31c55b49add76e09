// What a second model fixed and broke.
#include <algorithm>
#include <cmath>

#include "boresight/analysis/page_rows.h"

namespace boresight::detail {
namespace {

// Two false positives of one class whose boxes have this IoU are the same mistake.
constexpr double kSameMistake = 0.5;

// `sides` holds each model's false positives in one image. The closest pairs are taken first.
void add_unshared(const PageRows& page, const std::array<std::vector<uint32_t>, 2>& sides,
                  Similarity& boxes, std::vector<RowChange>& changes) {
  std::array<std::vector<uint32_t>, 2> sources;
  std::array<std::vector<bool>, 2> is_shared;
  for (size_t side = 0; side < 2; ++side) {
    for (const uint32_t row : sides[side]) sources[side].push_back(page.rows[row].source);
    is_shared[side].resize(sides[side].size());
  }
  const ImageInfo unused;
  std::vector<Pair> pairs;
  boxes.find({.slot = kNone, .info = unused, .found = *page.results[1]}, sources[1], sources[0],
             kSameMistake, pairs);
  std::ranges::stable_sort(pairs, std::greater(), &Pair::similarity);
  for (const auto& [b, a, similarity] : pairs) {
    if (!is_shared[0][a] && !is_shared[1][b] &&
        page.rows[sides[0][a]].category == page.rows[sides[1][b]].category)
      is_shared[0][a] = is_shared[1][b] = true;
  }
  // A box without area overlaps nothing, not even its own copy.
  for (size_t a = 0; a < sides[0].size(); ++a) {
    const PageRow& own = page.rows[sides[0][a]];
    if (own.box.w > 0 && own.box.h > 0) continue;
    for (size_t b = 0; !is_shared[0][a] && b < sides[1].size(); ++b) {
      if (!is_shared[1][b] && own.category == page.rows[sides[1][b]].category &&
          page.results[0]->box[sources[0][a]] == page.results[1]->box[sources[1][b]])
        is_shared[0][a] = is_shared[1][b] = true;
    }
  }
  for (size_t side = 0; side < 2; ++side) {
    for (size_t i = 0; i < sides[side].size(); ++i) {
      if (is_shared[side][i]) continue;
      changes.push_back({sides[side][i], side == 0 ? kRemovedFalsePositive : kNewFalsePositive,
                         page.rows[sides[side][i]].score});
    }
  }
}

}  // namespace

std::vector<RowChange> changes_of(const PageRows& page, double rival_threshold) {
  std::vector<std::array<std::vector<uint32_t>, 2>> false_positives(page.images.size());
  std::vector<std::array<std::optional<double>, 2>> hits(page.first_rival - page.first_object);
  for (uint32_t i = 0; i < page.rows.size(); ++i) {
    const PageRow& row = page.rows[i];
    const size_t side = i < page.first_rival ? 0 : 1;
    if (row.kind > kHitRow || row.score < (side == 0 ? page.threshold : rival_threshold)) continue;
    if (row.kind != kHitRow) {
      false_positives[row.image][side].push_back(i);
    } else if (row.object != kNone && !hits[row.object][side]) {
      hits[row.object][side] = row.score;
    }
  }
  std::vector<RowChange> changes;
  for (uint32_t object = 0; object < hits.size(); ++object) {
    if (const auto& [a, b] = hits[object]; a.has_value() != b.has_value())
      changes.push_back({page.first_object + object, a ? kLost : kGained, a ? *a : *b});
  }
  const std::unique_ptr<Similarity> boxes = box_similarity(*page.results[0]);
  for (const auto& sides : false_positives) add_unshared(page, sides, *boxes, changes);
  std::ranges::stable_sort(changes, std::greater(), &RowChange::score);
  return changes;
}

}  // namespace boresight::detail
