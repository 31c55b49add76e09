#include "boresight/analysis/diagnosis.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "boresight/core/parallel.h"

namespace boresight::detail {
namespace {

constexpr double kBackgroundSimilarity = 0.1;

// Of pairs that are sorted by detection.
std::span<const Pair> pairs_of(std::span<const Pair> pairs, uint32_t detection) {
  return std::ranges::equal_range(pairs, detection, {}, &Pair::detection);
}

// A detection in one category's curve, before and after its kind of fault is put right.
struct Entry {
  Claim claim;
  Fault fault;
  bool becomes_hit;
};

struct CategoryEntries {
  std::vector<Entry> entries;
  int64_t objects = 0;
  int64_t missed = 0;
};

std::vector<CategoryEntries> entries_of(std::span<const DiagnosedImage> images, size_t categories,
                                        Losses& losses) {
  std::vector<CategoryEntries> all(categories);
  for (const DiagnosedImage& image : images) {
    for (const DiagnosedImage::Object& object : image.objects) {
      if (!object.counted) continue;
      const bool missed = object.taken_by == kNone && object.nearly_by == kNone;
      ++all[object.category].objects;
      all[object.category].missed += missed ? 1 : 0;
      losses.counts[kMissed] += missed ? 1 : 0;
    }
    std::vector<uint32_t> order(image.detections.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t i) { return image.detections[i].place; });
    for (const uint32_t i : order) {
      const auto& [row, category, claim, place, fault, object] = image.detections[i];
      if (claim.false_alarms > 0) ++losses.counts[fault];
      if (claim.hits + claim.false_alarms > 0)
        all[category].entries.push_back({claim, fault, false});
      if (object != kNone && image.objects[object].nearly_by == i)
        all[image.objects[object].category].entries.push_back({{claim.score, 0, 0}, fault, true});
    }
  }
  return all;
}

// Empty if the category then has no part in the mean.
std::optional<double> area_without(Fault fault, const CategoryEntries& category, CurveArea& area) {
  std::vector<Claim> claims;
  bool any_claim = false;
  for (const Entry& entry : category.entries) {
    const bool fixed = entry.fault == fault && fault != kNoFault;
    claims.push_back(fixed ? Claim{0, entry.becomes_hit ? 1U : 0U, 0} : entry.claim);
    any_claim |= claims.back().false_alarms > 0;
  }
  const int64_t objects = category.objects - (fault == kMissed ? category.missed : 0);
  if (objects > 0) return area(steps_of(claims), objects);
  return any_claim ? std::optional(0.0) : std::nullopt;
}

}  // namespace

Diagnoser::Diagnoser(const Truth& truth, const Intake& found, const Protocol& protocol,
                     const Recipe& recipe)
    : truth_(truth),
      found_(found),
      recipe_(recipe),
      words_(words_for(protocol.traits().lanes)),
      reader_({&recipe.views.front().lane, 1}, protocol.traits().lanes),
      similarity_(protocol.similarity(truth)) {}

// The matches do not name rows, but they list each category's objects in the rows' order.
void Diagnoser::list_objects(const ImageMatches& matches, const ImageInput& input,
                             DiagnosedImage& out) {
  std::multimap<uint32_t, bool> counted;
  for_each_object(matches, words_, [&](uint32_t category, const uint64_t* lanes) {
    counted.emplace(category, has_lane(lanes, recipe_.views.front().lane));
  });
  const auto is_scored = [&](uint32_t row) { return truth_.category_of(row) != kNone; };
  const bool all_listed = std::ranges::count_if(input.objects, is_scored) == std::ssize(counted);
  for (const uint32_t row : input.objects) {
    // Those that a protocol does not even list have no area.
    if (!is_scored(row) || (!all_listed && truth_.table.area_of(row) <= 0)) continue;
    const uint32_t category = recipe_.class_agnostic ? 0 : truth_.category_of(row);
    const auto next = counted.lower_bound(category);
    const bool listed = next != counted.end() && next->first == category;
    out.objects.push_back({row, category, listed && next->second});
    if (listed) counted.erase(next);
  }
}

// Likewise an outcome's row is the next that has its category and its score.
void Diagnoser::list_detections(const ImageMatches& matches, const ImageInput& input,
                                DiagnosedImage& out) {
  std::multimap<std::pair<uint32_t, double>, std::pair<Claim, uint32_t>> claims;
  for_each_outcome(matches, words_, [&](DetectionOutcome outcome) {
    claims.emplace(std::pair(outcome.category(), outcome.score()),
                   std::pair(reader_.claim(outcome), claims.size()));
  });
  std::vector<uint32_t> rows(input.rows.begin(), input.rows.end());
  // As the matchers do when they pool the categories.
  const auto order = [&](uint32_t row) {
    const uint32_t slot = recipe_.class_agnostic ? input.category_of(row) : kNone;
    return std::pair(-input.found.score[row],
                     slot < kSlotClassless ? truth_.category_rank[slot] : kNone);
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](uint32_t a, uint32_t b) { return order(a) < order(b); });
  for (const uint32_t row : rows) {
    const uint32_t slot = input.category_of(row);
    if (slot > kSlotClassless || (slot == kSlotClassless && !recipe_.class_agnostic)) continue;
    const std::pair key(recipe_.class_agnostic ? 0 : slot, input.found.score[row]);
    const auto next = claims.lower_bound(key);
    const bool listed = next != claims.end() && next->first == key;
    const auto [claim, place] = listed ? next->second : std::pair(Claim{key.second, 0, 0}, kNone);
    out.detections.push_back({row, key.first, claim, place});
    if (listed) claims.erase(next);
  }
}

DiagnosedImage Diagnoser::diagnose(const ImageMatches& matches, uint32_t image) {
  const bool known = matches.slot != kNone;
  const std::span<const uint32_t> none;
  const std::span<const uint32_t> rows = image == kNone ? none : found_.rows[image];
  const ImageInput input{matches.slot,
                         known ? truth_.image(matches.slot) : found_.table.images[image],
                         known ? truth_.objects[matches.slot] : none,
                         found_.table,
                         rows,
                         none,
                         found_.category_slot};
  DiagnosedImage out;
  list_objects(matches, input, out);
  list_detections(matches, input, out);

  std::vector<uint32_t> detections, objects, places;
  for (const auto& detection : out.detections) detections.push_back(detection.row);
  for (uint32_t i = 0; i < out.objects.size(); ++i) {
    if (!out.objects[i].counted) continue;
    objects.push_back(out.objects[i].row);
    places.push_back(i);
  }
  std::vector<Pair> pairs;
  if (!detections.empty() && !objects.empty()) {
    similarity_->find(input, detections, objects,
                      std::min(kBackgroundSimilarity, recipe_.views.front().threshold), pairs);
  }
  for (Pair& pair : pairs) pair.object = places[pair.object];
  std::sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) {
    return std::tie(a.detection, b.similarity, a.object) <
           std::tie(b.detection, a.similarity, b.object);
  });
  take_objects(pairs, out);
  for (uint32_t i = 0; i < out.detections.size(); ++i) {
    if (out.detections[i].claim.hits == 0) find_fault(i, pairs_of(pairs, i), out);
  }
  return out;
}

// Each hit gets the best free object of its class. Where a protocol ranks equal scores in an order
// of its own, a hit may have come with the wrong one of their rows, and moves to the right one.
void Diagnoser::take_objects(std::span<const Pair> pairs, DiagnosedImage& out) const {
  const auto take = [&](uint32_t index) {
    DiagnosedImage::Detection& detection = out.detections[index];
    for (const Pair& pair : pairs_of(pairs, index)) {
      DiagnosedImage::Object& object = out.objects[pair.object];
      if (pair.similarity < recipe_.views.front().threshold) break;
      if (object.category != detection.category || object.taken_by != kNone) continue;
      object.taken_by = index;
      detection.object = pair.object;
      return true;
    }
    return false;
  };
  for (uint32_t i = 0; i < out.detections.size(); ++i) {
    DiagnosedImage::Detection& hit = out.detections[i];
    if (hit.claim.hits == 0 || hit.object != kNone || take(i)) continue;
    for (uint32_t j = 0; j < out.detections.size(); ++j) {
      DiagnosedImage::Detection& tied = out.detections[j];
      if (tied.claim.score == hit.claim.score && tied.category == hit.category &&
          tied.claim.hits == 0 && take(j)) {
        std::swap(hit.claim, tied.claim);
        std::swap(hit.place, tied.place);
        break;
      }
    }
  }
}

// `pairs` come best first.
void Diagnoser::find_fault(uint32_t index, std::span<const Pair> pairs, DiagnosedImage& out) const {
  DiagnosedImage::Detection& detection = out.detections[index];
  const double threshold = recipe_.views.front().threshold;
  const auto best = [&](bool same_class) {
    const auto found = std::find_if(pairs.begin(), pairs.end(), [&](const Pair& pair) {
      return (out.objects[pair.object].category == detection.category) == same_class;
    });
    return found == pairs.end() ? Pair{index, kNone, -1} : *found;
  };
  const Pair own = best(true);
  const Pair other = best(false);
  if (own.object != kNone && own.similarity <= threshold) {
    detection.fault = kLocation;
    detection.object = own.object;
  } else if (other.similarity >= threshold) {
    detection.fault = kWrongClass;
    detection.object = other.object;
  } else {
    detection.fault = own.object != kNone                        ? kDuplicate
                      : other.similarity > kBackgroundSimilarity ? kBoth
                                                                 : kBackground;
    return;
  }
  DiagnosedImage::Object& object = out.objects[detection.object];
  if (object.taken_by == kNone && object.nearly_by == kNone) object.nearly_by = index;
}

Losses losses_of(std::span<const DiagnosedImage> images, size_t categories, const Recipe& recipe,
                 size_t threads) {
  Losses losses;
  std::vector<CategoryEntries> all = entries_of(images, categories, losses);
  std::vector<std::array<std::optional<double>, kNoFault + 1>> areas(categories);
  losses.classes.resize(categories);
  parallel_for(categories, threads, [&](size_t i, size_t) {
    if (all[i].objects == 0) return;
    std::vector<Entry>& entries = all[i].entries;
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry& a, const Entry& b) { return a.claim.score > b.claim.score; });
    CurveArea area(recipe.recall_points);
    for (size_t fault = 0; fault <= kNoFault; ++fault)
      areas[i][fault] = area_without(static_cast<Fault>(fault), all[i], area);
    for (size_t fault = 0; fault < kNoFault; ++fault)
      losses.classes[i][fault] = std::max(areas[i][fault].value_or(0) - *areas[i][kNoFault], 0.0);
  });
  const auto mean = [&](size_t fault) {
    double sum = 0;
    double count = 0;
    for (const auto& own : areas) {
      sum += own[fault].value_or(0);
      count += own[fault] ? 1 : 0;
    }
    return count == 0 ? std::nullopt : std::optional(sum / count);
  };
  losses.base = mean(kNoFault);
  // Where nothing at all was found, misses cost everything.
  for (size_t fault = 0; losses.base && fault < kNoFault; ++fault)
    losses.lost[fault] = std::max(mean(fault).value_or(1) - *losses.base, 0.0);
  return losses;
}

std::vector<Confusion> confusions_of(std::span<const DiagnosedImage> images, double threshold) {
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> counts;
  for (const DiagnosedImage& image : images) {
    std::set<std::pair<uint32_t, uint32_t>> seen;
    for (const auto& [row, category, claim, place, fault, object] : image.detections) {
      if (claim.score < threshold) break;
      if (fault == kWrongClass && claim.false_alarms > 0 && seen.emplace(object, category).second)
        ++counts[{image.objects[object].category, category}];
    }
  }
  std::vector<Confusion> confusions;
  for (const auto& [pair, count] : counts) confusions.push_back({pair.first, pair.second, count});
  std::stable_sort(confusions.begin(), confusions.end(),
                   [](const Confusion& a, const Confusion& b) { return a.objects > b.objects; });
  return confusions;
}

}  // namespace boresight::detail
