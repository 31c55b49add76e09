#include "boresight/analysis/diagnosis.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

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
      const auto& [row, category, claim, place, fault, object, similarity] = image.detections[i];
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
      similarity_(protocol.similarity(truth)),
      matcher_(protocol.matcher(truth)),
      builder_(words_) {}

DiagnosedImage Diagnoser::match_again(const ImageInput& input) {
  Assignment assignment{recipe_.views.front().lane};
  builder_.assignment = &assignment;
  matcher_->match(input, builder_);
  builder_.assignment = nullptr;
  arena_.recycle();
  const ImageMatches matches = builder_.finish(input.slot, arena_);

  DiagnosedImage out;
  std::unordered_map<uint32_t, uint32_t> object_of_row, outcome_of_row;
  for_each_object(matches, words_, [&](uint32_t category, const uint64_t* lanes) {
    const uint32_t row = assignment.object_rows[out.objects.size()];
    object_of_row.emplace(row, out.objects.size());
    out.objects.push_back({row, category, has_lane(lanes, assignment.lane)});
  });
  std::vector<Claim> claims;
  for_each_outcome(matches, words_, [&](DetectionOutcome outcome) {
    outcome_of_row.emplace(assignment.detection_rows[claims.size()], claims.size());
    claims.push_back(reader_.claim(outcome));
  });
  // A row that the protocol drops, such as one past its cap, has no outcome, and costs nothing.
  for (const uint32_t row : input.by_score) {
    const uint32_t slot = input.category_of(row);
    if (slot > kSlotClassless || (slot == kSlotClassless && !recipe_.class_agnostic)) continue;
    DiagnosedImage::Detection detection{row, recipe_.class_agnostic ? 0 : slot,
                                        Claim{input.found.score[row], 0, 0}};
    if (const auto outcome = outcome_of_row.find(row); outcome != outcome_of_row.end()) {
      detection.place = outcome->second;
      detection.claim = claims[detection.place];
      if (const uint32_t taken = assignment.taken[detection.place]; taken != kNone) {
        detection.object = object_of_row.at(taken);
        out.objects[detection.object].taken_by = out.detections.size();
      }
    }
    out.detections.push_back(detection);
  }
  return out;
}

DiagnosedImage Diagnoser::diagnose(uint32_t slot, uint32_t image) {
  const ImageInput input = found_.input(truth_, image, slot, by_score_);
  DiagnosedImage out = match_again(input);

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
  for (uint32_t i = 0; i < out.detections.size(); ++i) {
    DiagnosedImage::Detection& detection = out.detections[i];
    const std::span<const Pair> own = pairs_of(pairs, i);
    if (detection.claim.hits == 0) find_fault(i, own, out);
    if (const auto pair = std::ranges::find(own, detection.object, &Pair::object);
        pair != own.end())
      detection.similarity = pair->similarity;
  }
  return out;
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
    if (detection.fault != kBackground)
      detection.object = own.object != kNone ? own.object : other.object;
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
    for (const auto& [row, category, claim, place, fault, object, similarity] : image.detections) {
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
