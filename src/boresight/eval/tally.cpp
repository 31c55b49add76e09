#include "boresight/eval/tally.h"

#include <tuple>

#include "boresight/core/bytes.h"

namespace boresight::detail {
namespace {

std::strong_ordering compare_matches(const ImageMatches& a, const ImageMatches& b) {
  const auto key = [](const ImageMatches& m) {
    return std::tuple(m.profile.detections, bytes_of(m.detections), bytes_of(m.objects),
                      state_bytes(m.state.get()), bytes_of<Profile>({&m.profile, 1}));
  };
  return key(a) <=> key(b);
}

}  // namespace

void Tally::note_category(const Id& id) {
  category_bounds.insert(id);
  if (category_bounds.size() == 3) category_bounds.erase(std::next(category_bounds.begin()));
}

void Tally::absorb(Tally&& other) {
  if (images.empty()) images.swap(other.images);
  images.merge(other.images);
  for (const auto& [id, matches] : other.images) {  // Those that both have.
    const auto entry = images.find(id);
    const auto order = compare_matches(matches, entry->second);
    if (order != 0 && matches.profile.detections > 0 && entry->second.profile.detections > 0)
      conflicts.insert(id);
    if (order > 0) entry->second = matches;
  }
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
