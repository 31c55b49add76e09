#include "boresight/eval/tally.h"

#include <algorithm>
#include <tuple>

#include "boresight/core/bytes.h"

namespace boresight::detail {
namespace {

std::strong_ordering compare_matches(const ImageMatches& a, const ImageMatches& b) {
  if (a.profile.detections != b.profile.detections)
    return a.profile.detections <=> b.profile.detections;
  const auto key = [](const ImageMatches& m) {
    return std::tuple(bytes_of(m.detections), bytes_of(m.objects), state_bytes(m.state.get()),
                      bytes_of<Profile>({&m.profile, 1}));
  };
  return key(a) <=> key(b);
}

void settle_repeat(std::pair<const Id, ImageMatches>& kept, const ImageMatches& other,
                   std::set<Id>& conflicts) {
  const auto order = compare_matches(other, kept.second);
  if (order != 0 && other.profile.detections > 0 && kept.second.profile.detections > 0)
    conflicts.insert(kept.first);
  if (order > 0) kept.second = other;
}

}  // namespace

void Tally::note_category(const Id& id) {
  category_bounds.insert(id);
  if (category_bounds.size() == 3) category_bounds.erase(std::next(category_bounds.begin()));
}

void Tally::absorb(std::vector<Tally> others) {
  std::vector<decltype(images)::node_type> nodes;
  std::vector<std::pair<uint32_t, uint32_t>> order;  // Slots rise with ids, and sort faster.
  for (Tally& other : others) {
    while (!other.images.empty()) {
      nodes.push_back(other.images.extract(other.images.begin()));
      order.emplace_back(nodes.back().mapped().slot, order.size());
    }
    absorb(std::move(other));
  }
  std::ranges::sort(order);
  for (const auto& [slot, i] : order) {
    const auto entry = images.insert(images.end(), std::move(nodes[i]));
    if (nodes[i]) settle_repeat(*entry, nodes[i].mapped(), conflicts);
  }
}

void Tally::absorb(Tally&& other) {
  if (images.empty()) images.swap(other.images);
  images.merge(other.images);
  for (const auto& [id, matches] : other.images)
    settle_repeat(*images.find(id), matches, conflicts);
  conflicts.merge(other.conflicts);
  skipped.merge(other.skipped);
  unknown_categories.merge(other.unknown_categories);
  warnings.merge(other.warnings);
  notes.merge(other.notes);
  class_votes += other.class_votes;
  for (const Id& id : other.category_bounds) note_category(id);
  arena.absorb(std::move(other.arena));
}

}  // namespace boresight::detail
