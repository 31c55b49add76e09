#include "boresight/eval/explain.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "boresight/core/text.h"
#include "boresight/dataset/shape_faults.h"

namespace boresight::detail {
namespace {

void profile_boxes(const Table& table, std::span<const uint32_t> rows, const ImageInfo& image,
                   Profile& profile) {
  const double right = image.width > 0 ? 1.1 * image.width + 1 : HUGE_VAL;
  const double bottom = image.height > 0 ? 1.1 * image.height + 1 : HUGE_VAL;
  // Two tests at a time. One that holds gives -1.
  using Point [[gnu::vector_size(16)]] = double;
  using Tests [[gnu::vector_size(16)]] = int64_t;
  const auto swapped = [](Tests tests) { return Tests{tests[1], tests[0]}; };
  Tests large{}, unlike_corners{}, outside{}, negative{};
  int64_t boxes = 0;
  for (const uint32_t row : rows) {
    if ((table.flags[row] & kNoBox) != 0) continue;
    const Box box = table.xywh(row);
    const Point place{box.x, box.y};
    const Point size{box.w, box.h};
    const auto count_either = [&](Tests& count, Tests tests) { count -= tests | swapped(tests); };
    ++boxes;
    count_either(large, (place > size ? place : size) > 1.5);
    count_either(unlike_corners, size < place);
    count_either(outside, place + size > Point{right, bottom});
    count_either(negative, size < 0);
  }
  profile.boxes += boxes;
  profile.fractional += boxes - large[0];
  profile.like_corners += boxes - unlike_corners[0];
  profile.outside += outside[0];
  profile.negative += negative[0];
}

// Corners always pass the first test. Real sizes rarely do so for long, or stay inside if they do.
bool looks_like_corners(const Profile& total) {
  return total.like_corners == total.boxes && total.boxes >= 3 && total.outside * 5 > total.boxes;
}

size_t count_duplicates(const ImageInput& image) {
  const Table& found = image.found;
  const auto identity = [&](uint32_t row) {
    return std::tuple(found.category[row], found.box[row],
                      found.has_mask(row) ? found.mask[row].area : 0,
                      found.pose(row).empty() ? 0 : found.pose(row)[0]);
  };
  size_t duplicates = 0;
  std::vector<uint32_t> tied;
  const std::span<const uint32_t> rows = image.by_score;
  for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
    while (end < rows.size() && found.score[rows[end]] == found.score[rows[first]]) ++end;
    if (end - first == 1) continue;
    tied.assign(rows.begin() + first, rows.begin() + end);
    std::sort(tied.begin(), tied.end(),
              [&](uint32_t a, uint32_t b) { return identity(a) < identity(b); });
    for (size_t i = 1; i < tied.size(); ++i)
      duplicates += identity(tied[i - 1]) == identity(tied[i]) ? 1 : 0;
  }
  return duplicates;
}

std::string some_ids(const std::set<Id>& ids) {
  std::vector<std::string> shown;
  for (auto id = ids.begin(); id != ids.end() && shown.size() < 5; ++id) shown.push_back(show(*id));
  return joined(shown) +
         (ids.size() > shown.size() ? str(" and {} more", ids.size() - shown.size()) : "");
}

std::string explain_categories(const Summary& summary, const Tally& tally) {
  const std::vector<Catalog::Class>& known = summary.catalog.categories;
  std::string text =
      str("The category_id of {} is not in the ground truth, so they are not scored: {}.",
          counted(summary.total.unknown_category, "detection"), some_ids(tally.unknown_categories));
  if (known.empty() || tally.category_bounds.empty()) return text;
  const Id& low = *tally.category_bounds.begin();
  const Id& high = *tally.category_bounds.rbegin();
  text += str(" The ground truth has {}, from {} to {}.", counted(known.size(), "id"),
              show(known.front().id), show(known.back().id));
  if (low.is_integer() && high.is_integer() && low >= 0 &&
      high <= known.size() - (low == 0 ? 1 : 0)) {
    text +=
        str(" The results' are from {} to {}, so they may be class indices. If so, pass "
            "`result_classes=\"{}\"`.",
            show(low), show(high),
            high == known.size() ? "index1"
            : low == 0           ? "index"
                                 : "index (or index1, if they count from 1)");
  }
  return text;
}

std::vector<std::string> explain_boxes(const Summary& summary, bool scored_nothing) {
  const Profile& total = summary.total;
  std::vector<std::string> warnings;
  if (total.boxes == 0) return warnings;
  if (summary.catalog.in_pixels && total.fractional * 10 > total.boxes * 9) {
    warnings.push_back(
        str("{} of {} have values between 0 and 1, so they look normalised, but the ground truth "
            "is in pixels. "
            "Pass `normalised=True`, with `result_boxes=\"cxcywh\"` for YOLO's centres.",
            total.fractional, counted(total.boxes, "box", "boxes")));
  } else if (!summary.catalog.in_pixels && total.fractional * 10 < total.boxes && scored_nothing) {
    warnings.emplace_back(
        "The ground truth's boxes look normalised, but the detections' are in pixels. Give both in "
        "pixels.");
  } else if (looks_like_corners(total) ||
             (total.like_corners == total.boxes &&
              ((total.boxes >= 30 && total.outside > 0) || scored_nothing))) {
    warnings.push_back(
        str("All {} look like corners (x1, y1, x2, y2) where a size (x, y, width, height) belongs. "
            "If so, pass `result_boxes=\"xyxy\"`, or give arrays as boxes_xyxy.",
            counted(total.boxes, "box", "boxes")));
  }
  if (total.negative > 0) {
    warnings.push_back(
        str("The width or height is negative in {} of {}. If sizes were given where corners "
            "belong, use boxes_xywh.",
            total.negative, counted(total.boxes, "box", "boxes")));
  }
  return warnings;
}

// One warning for each kind of fault among the objects that are scored.
std::vector<std::string> explain_shape_faults(const Truth& truth, size_t threads) {
  const Table& table = truth.table;
  std::vector<ShapeFault> faults = find_shape_faults(table, threads);
  // WIDER FACE's own files have empty boxes, and its subsets say which faces count.
  std::erase_if(faults, [&](const ShapeFault& fault) {
    return truth.image_slot[table.image[fault.row]] == kNone ||
           truth.category_of(fault.row) == kNone || !table.too_hard.empty();
  });
  std::ranges::stable_sort(faults, {}, &ShapeFault::kind);
  std::vector<std::string> warnings;
  for (auto first = faults.begin(); first != faults.end();) {
    const auto end = std::ranges::upper_bound(faults, first->kind, {}, &ShapeFault::kind);
    warnings.push_back(str("{}. {} like it, scored as given, which {}.", describe(*first, table),
                           counted(end - first, "object is", "objects are"),
                           first->kind == ShapeFault::kReversed
                               ? "may leave them out and raise the score"
                               : "lowers even a perfect model's score"));
    first = end;
  }
  return warnings;
}

}  // namespace

void profile_detections(const ImageInput& image, Profile& profile) {
  if (image.rows.empty()) return;
  profile.detections = image.rows.size();
  profile.highest_score = image.found.score[image.by_score.front()];
  profile.lowest_score = image.found.score[image.by_score.back()];
  profile.unknown_category = std::count_if(image.rows.begin(), image.rows.end(), [&](uint32_t row) {
    return image.category_of(row) == kNone;
  });
  profile.duplicates = count_duplicates(image);
  profile_boxes(image.found, image.rows, image.info, profile);
}

Profile total_profile(std::span<const ImageMatches* const> images) {
  Profile total;
  for (const ImageMatches* image : images) {
    const Profile& one = image->profile;
    total.lowest_score = std::min(total.lowest_score, one.lowest_score);
    total.highest_score = std::max(total.highest_score, one.highest_score);
    for (const auto count :
         {&Profile::detections, &Profile::unknown_category, &Profile::duplicates, &Profile::boxes,
          &Profile::fractional, &Profile::like_corners, &Profile::outside, &Profile::negative}) {
      total.*count += one.*count;
    }
    for (size_t i = 0; i < total.notes.size(); ++i) total.notes[i] += one.notes[i];
  }
  return total;
}

std::vector<std::string> explain_truth(const Truth& truth, const Settings& settings,
                                       size_t threads) {
  const Table& table = truth.table;
  Profile total;
  // One box that is unlike corners settles it.
  for (size_t slot = 0; slot < truth.catalog.images.size() && total.like_corners == total.boxes;
       ++slot)
    profile_boxes(table, truth.objects[slot], truth.image(slot), total);
  if (looks_like_corners(total)) {
    return {
        str("{}: all {} look like corners (x1, y1, x2, y2) where a size (x, y, width, height) "
            "belongs. If so, convert them.",
            table.source, counted(total.boxes, "box", "boxes"))};
  }
  std::vector<std::string> warnings = explain_shape_faults(truth, threads);
  const ShapeColumn compared = shape_kind(settings).column;
  if (compared != ShapeColumn::kBox && table.in_fractions) {
    fail(
        "{}: the images were not found, and their sizes are needed; give their folder as "
        "`image_dir`",
        table.source);
  }
  if (compared == ShapeColumn::kBox && holds_rotated_boxes(table)) {
    warnings.push_back(
        str("{}: every row has four corners, as rotated boxes do, but their upright bounds are "
            "scored. To score them as they are, pass `iou_type=\"obb\"`.",
            table.source));
  }
  if (compared != ShapeColumn::kKeypoints) return warnings;
  size_t flat = 0;
  size_t first = 0;
  for (size_t row = table.size(); row-- > 0;) {
    if (table.area_of(row) > 0 || (table.flags[row] & (kCrowd | kNoKeypoints)) != 0) continue;
    first = row;
    ++flat;
  }
  if (flat > 0) {
    warnings.push_back(
        str("{}: its area is 0, so only a pose with exactly its keypoints can match ({} in all). "
            "Give each its area: 0.53 of the box's is usual.",
            table.where(first), counted(flat, "object")));
  }
  return warnings;
}

std::vector<std::string> explain_coverage(const Summary& summary) {
  size_t occupied = 0;
  size_t silent = 0;
  for (const ImageMatches* image : summary.images) {
    occupied += image->objects.empty() ? 0 : 1;
    silent += !image->objects.empty() && image->profile.detections == 0 ? 1 : 0;
  }
  if (summary.total.detections == 0 || silent < 10 || silent * 2 < occupied) return {};
  return {
      str("{} of the {} with objects have no detection at all. If the model saw only some of them, "
          "choose those with `split` or `image_ids`.",
          silent, counted(occupied, "image"))};
}

std::vector<std::string> explain(const Summary& summary, const Tally& tally,
                                 const Metric& headline) {
  const Profile& total = summary.total;
  const bool zero = headline.higher_is_better && headline.value == 0.0;
  std::vector<std::string> warnings = explain_boxes(summary, zero);
  if (total.unknown_category > 0) warnings.push_back(explain_categories(summary, tally));
  // One hint about the numbering is enough.
  const auto hints = [](const std::string& text) {
    return text.find("`result_classes=") != text.npos;
  };
  if (const auto warning = explain_votes(tally.class_votes);
      warning && std::ranges::none_of(warnings, hints) &&
      std::ranges::none_of(tally.warnings, hints))
    warnings.push_back(*warning);
  if (!tally.skipped.empty()) {
    warnings.push_back(str("The ground truth lacks {}, whose detections are not scored: {}.",
                           counted(tally.skipped.size(), "image"), some_ids(tally.skipped)));
  }
  if (zero && total.detections == 0) {
    warnings.push_back(
        str("{} is 0 because there are no detections. Lower the model's score threshold.",
            headline.name));
  } else if (zero) {
    warnings.push_back(
        str("{} is 0: none of the {} matches an object of its category. {}", headline.name,
            counted(total.detections, "detection"),
            warnings.empty()
                ? "Check their categories (`result_classes`; `class_agnostic=True` rules those "
                  "out), their box format "
                  "(`result_boxes`), and that they are scaled back to the original image."
                : "The likely cause is the warning above."));
  } else if (!headline.value) {
    warnings.push_back(
        str("{} is undefined: the ground truth has nothing to find in the images, categories and "
            "sizes being scored, "
            "or only crowds and ignored objects. Check the file, `image_ids`, `category_ids` and "
            "`area_ranges`.",
            headline.name));
  }
  if (total.duplicates > 0) {
    warnings.push_back(
        str("{} of {} exactly duplicate another, and count against the score. A padded distributed "
            "sampler repeats "
            "images like this: drop the repeats, or merge each rank's Evaluator, which counts an "
            "image once.",
            total.duplicates, counted(total.detections, "detection")));
  }
  if (headline.higher_is_better && total.detections > 1 &&
      total.lowest_score == total.highest_score) {
    warnings.push_back(
        str("All {} have the score {}, so the result depends on their order. Give the model's "
            "confidences.",
            counted(total.detections, "detection"), total.lowest_score));
  }
  if (!tally.conflicts.empty()) {
    warnings.push_back(
        str("{} arrived twice with different detections, and only one set of each counts: {}. Add "
            "all of an image's "
            "detections in one call, and call reset() between epochs.",
            counted(tally.conflicts.size(), "image"), some_ids(tally.conflicts)));
  }
  return warnings;
}

}  // namespace boresight::detail
