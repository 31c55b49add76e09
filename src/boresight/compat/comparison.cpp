#include "boresight/compat/comparison.h"

#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/prefetch.h"
#include "boresight/core/text.h"
#include "boresight/eval/explain.h"
#include "boresight/geometry/pose_area.h"
#include "boresight/metrics/grid_matcher.h"
#include "boresight/protocols/registry.h"
#include "boresight/shapes/masks.h"

namespace boresight::detail {
namespace {

constexpr size_t kNoteAreaIsNotMasks = 0;

void require_finite_grid(const std::vector<double>& values) {
  if (values.empty() ||
      !std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); }))
    fail("a list of thresholds is empty or not finite");
}

void check_comparison(const CocoComparisonOptions& options) {
  const Grid& grid = options.grid;
  require_finite_grid(grid.thresholds);
  const auto ordered = [](const AreaRange& range) { return range.low <= range.high; };
  if (options.images.empty() || options.categories.empty() || grid.ranges.empty() ||
      grid.caps.empty() || grid.caps[0] == 0 ||
      !std::all_of(grid.ranges.begin(), grid.ranges.end(), ordered)) {
    fail("there is nothing to score");
  }
  if (grid.class_agnostic && (options.type == IouType::kPose || options.lvis_style))
    fail("keypoints and LVIS need categories");
  if (options.type == IouType::kPose) require_finite_grid(options.sigmas);
}

// The objects of the chosen images and categories.
Truth chosen_truth(const CocoRows& rows, const CocoComparisonOptions& options) {
  const Table& all = rows.table;
  Table chosen{.source = all.source, .row_noun = "scored object", .arena = all.arena};
  chosen.images.reserve(options.images.size());
  chosen.image_ids.reserve(options.images.size());
  for (const Id& id : options.categories) chosen.list_category(id);
  std::vector<uint32_t> category;
  for (const Id& id : all.category_ids.ids()) category.push_back(chosen.category_ids.find(id));
  std::vector<uint32_t> kept;
  for (const Id& id : options.images) {
    ImageInfo& info = chosen.list_image(id);
    const uint32_t image = all.image_ids.find(id);
    if (image == kNone) continue;
    info = all.images[image];
    info.listed = true;
    for (const uint32_t row : rows.by_image[image]) {
      if (category[all.category[row]] == kNone) continue;
      kept.push_back(row);
      chosen.image.push_back(chosen.images.size() - 1);
      chosen.category.push_back(category[all.category[row]]);
    }
  }
  const auto pick = [&](auto column) {
    if ((all.*column).empty()) return;
    (chosen.*column).resize(kept.size());
    prefault(std::as_bytes(std::span(chosen.*column)));
    for (size_t i = 0; i < kept.size(); ++i) (chosen.*column)[i] = (all.*column)[kept[i]];
  };
  std::apply([&](auto... columns) { (pick(columns), ...); },
             std::tuple(&Table::box, &Table::flags, &Table::area, &Table::mask, &Table::keypoints));
  Truth truth(std::move(chosen), {}, options.threads);
  if (truth.catalog.images != options.images ||
      truth.catalog.categories.size() != options.categories.size())
    fail("the ids are repeated or out of order");
  for (uint32_t rank = 0; rank < options.categories.size(); ++rank)
    truth.category_rank[truth.category_slot[rank]] = rank;
  return truth;
}

// The warnings of the native protocol about the ground truth.
std::vector<std::string> truth_warnings(const Truth& truth, const CocoComparisonOptions& options) {
  Settings settings;
  if (options.type == IouType::kMask) settings = {{"iou_type", "segm"}};
  if (options.type == IouType::kPose)
    settings = {{"iou_type", "keypoints"}, {"keypoint_sigmas", options.sigmas}};
  std::vector<std::string> warnings = choose_protocol({}).make(settings)->check(truth);
  for (std::string& warning : explain_truth(truth, {}, options.threads))
    warnings.push_back(std::move(warning));
  return warnings;
}

// One thread's matcher and buffers.
class ImageComparer {
 public:
  // `measured` is the truth's table, with the areas that the similarity is to use.
  ImageComparer(const Truth& truth, const Table& measured, const CocoRows& found,
                std::span<const uint32_t> category_slot, const CocoComparisonOptions& options)
      : truth_(truth),
        found_(found),
        category_slot_(category_slot),
        options_(options),
        matcher_(truth, options.grid, similarity(measured),
                 kCrowd | (options.type == IouType::kPose ? kNoKeypoints : 0)),
        builder_(words_for(options.grid.lanes())) {}

  ImageMatches compare(uint32_t slot) {
    if (slot + 1 < truth_.catalog.images.size()) prefetch(slot + 1);
    const Table& table = found_.table;
    const ImageInfo& info = truth_.image(slot);
    const std::span<const uint32_t> rows = rows_of(slot);
    by_score_.assign(rows.begin(), rows.end());
    const auto higher = [&](uint32_t a, uint32_t b) { return table.score[a] > table.score[b]; };
    if (!std::is_sorted(rows.begin(), rows.end(), higher))
      std::stable_sort(by_score_.begin(), by_score_.end(), higher);
    const ImageInput image{slot, info,      truth_.objects[slot], table,
                           rows, by_score_, category_slot_};
    profile_detections(image, builder_.profile);
    matcher_.match(image, builder_);
    if (options_.lvis_style) excuse_false_alarms(info);
    if (options_.type == IouType::kMask && !table.mask.empty()) {
      builder_.profile.notes[kNoteAreaIsNotMasks] =
          std::count_if(rows.begin(), rows.end(), [&](uint32_t row) {
            return table.mask[row].is_rle() && table.mask[row].area != table.area_of(row);
          });
    }
    return builder_.finish(slot, arena);
  }

  Arena arena;

 private:
  [[nodiscard]] std::unique_ptr<Similarity> similarity(const Table& objects) const {
    if (options_.type == IouType::kBox) return box_similarity(objects);
    if (options_.type == IouType::kPose) return pose_similarity(objects, options_.sigmas);
    return options_.dilation_ratio ? boundary_similarity(objects, *options_.dilation_ratio)
                                   : mask_similarity(objects);
  }

  // A file's images seldom stand in order of id, but each one's rows lie together.
  void prefetch(uint32_t slot) const {
    truth_.prefetch_shapes(slot);
    const Table& table = found_.table;
    const uint32_t image = table.image_ids.find(truth_.catalog.images[slot]);
    if (image == kNone || found_.by_image[image].empty()) return;
    const std::span<const uint32_t> rows = found_.by_image[image];
    prefetch_values(rows);
    const auto ahead = [&](const auto& column) {
      if (column.size() >= rows[0] + rows.size())
        prefetch_values(std::span(column).subspan(rows[0], rows.size()));
    };
    std::apply(
        [&](const auto&... columns) { (ahead(columns), ...); },
        std::tie(table.score, table.category, table.flags, table.box, table.area, table.mask));
    for (size_t i = 0; options_.type == IouType::kPose && i < std::min<size_t>(rows.size(), 32);
         ++i)
      prefetch_values(table.pose(rows[i]));
  }

  std::span<const uint32_t> rows_of(uint32_t slot) {
    const Table& table = found_.table;
    const uint32_t image = table.image_ids.find(truth_.catalog.images[slot]);
    if (image == kNone) return {};
    const ImageInfo& info = truth_.image(slot);
    const ImageInfo& own = table.images[image];
    if (own.listed && (own.width != info.width || own.height != info.height))
      fail("the results draw their polygons at another size");
    if (!options_.lvis_style) return found_.by_image[image];
    // Only the categories that the image is known to have, or known to lack.
    checked_.clear();
    for (const uint32_t row : truth_.objects[slot]) checked_.push_back(truth_.category_of(row));
    for (const Id& id : info.absent_categories) {
      const uint32_t index = truth_.table.category_ids.find(id);
      if (index != kNone) checked_.push_back(truth_.category_slot[index]);
    }
    kept_.clear();
    for (const uint32_t row : found_.by_image[image]) {
      if (std::ranges::count(checked_, category_slot_[table.category[row]]) > 0)
        kept_.push_back(row);
    }
    return kept_;
  }

  void excuse_false_alarms(const ImageInfo& info) {
    for (size_t i = 0; i < builder_.detection_count(); ++i) {
      const Id& id = truth_.catalog.categories[builder_.detection(i).category()].id;
      if (std::ranges::count(info.partial_categories, id) > 0)
        std::fill_n(builder_.false_alarms(i), words_for(options_.grid.lanes()), 0);
    }
  }

  const Truth& truth_;
  const CocoRows& found_;
  std::span<const uint32_t> category_slot_;
  const CocoComparisonOptions& options_;
  GridMatcher matcher_;
  MatchesBuilder builder_;
  std::vector<uint32_t> by_score_, checked_, kept_;
};

}  // namespace

CocoComparison::CocoComparison(const CocoRows& truth, const CocoRows& found,
                               const CocoComparisonOptions& options)
    : grid_(options.grid), threads_(options.threads), matches_(options.images.size()) {
  check_comparison(options);
  const Truth chosen = chosen_truth(truth, options);
  catalog_ = chosen.catalog;
  catalog_.warnings = truth_warnings(chosen, options);

  std::vector<uint32_t> category_slot;
  for (const Id& id : found.table.category_ids.ids()) {
    const uint32_t index = chosen.table.category_ids.find(id);
    const uint32_t other = options.all_categories ? kNone : kSlotLeftOut;
    category_slot.push_back(index == kNone ? other : chosen.category_slot[index]);
    if (category_slot.back() == kNone) tally_.unknown_categories.insert(id);
    tally_.note_category(id);
  }

  Table rescaled = options.scale_from_box ? chosen.table : Table();
  for (size_t row = 0; row < rescaled.size(); ++row)
    rescaled.area[row] = pose_area_from(rescaled.xywh(row));
  const Table& measured = options.scale_from_box ? rescaled : chosen.table;

  constexpr size_t kBlock = 32;
  std::vector<std::optional<ImageComparer>> comparers(threads_);
  parallel_for((matches_.size() + kBlock - 1) / kBlock, threads_, [&](size_t block, size_t worker) {
    if (!comparers[worker])
      comparers[worker].emplace(chosen, measured, found, category_slot, options);
    for (size_t i = block * kBlock; i < std::min(matches_.size(), (block + 1) * kBlock); ++i)
      matches_[i] = comparers[worker]->compare(i);
  });
  for (auto& comparer : comparers) {
    if (comparer) tally_.arena.absorb(std::move(comparer->arena));
  }
}

std::vector<const ImageMatches*> CocoComparison::images() const {
  std::vector<const ImageMatches*> all;
  for (const ImageMatches& image : matches_) all.push_back(&image);
  return all;
}

GridCurves CocoComparison::curves(std::vector<double> recall_thresholds) const {
  require_finite_grid(recall_thresholds);
  Grid grid = grid_;
  grid.recall_thresholds = std::move(recall_thresholds);
  return accumulate(images(), grid.class_agnostic ? 1 : catalog_.categories.size(), grid, threads_);
}

std::vector<std::string> CocoComparison::warnings(std::optional<double> ap) const {
  const std::vector<const ImageMatches*> all = images();
  const Summary summary{catalog_, all, total_profile(all), threads_};
  std::vector<std::string> found = explain(summary, tally_, {"AP", ap});
  found.insert(found.begin(), catalog_.warnings.begin(), catalog_.warnings.end());
  if (const size_t count = summary.total.notes[kNoteAreaIsNotMasks]; count > 0) {
    found.push_back(
        str("The area of {} is not the mask's, which shifts AP by size. loadRes takes it from the "
            "bbox if the first result has one: leave bbox out of mask results.",
            counted(count, "detection")));
  }
  return found;
}

}  // namespace boresight::detail
