#include "boresight/infer/combine.h"

#include "boresight/geometry/overlap.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {
namespace {

std::array<double, 4> widened(const std::array<float, 4>& xyxy) {
  return {xyxy[0], xyxy[1], xyxy[2], xyxy[3]};
}

Table joined_rows(std::span<Table> parts) {
  Table all = std::move(parts[0]);
  for (Table& part : parts.subspan(1)) append_rows(all, std::move(part));
  return all;
}

// The rows that the survivors came from, with the survivors' boxes.
Table surviving_rows(const Table& rows, const Survivors& survivors) {
  Table kept = rows.gather(survivors.sources);
  for (size_t row = 0; row < kept.size(); ++row) kept.box[row] = widened(survivors.boxes[row].xyxy);
  return kept;
}

Table combine_chips(const SniperOptions& options, ImageSize image, std::span<Table> found) {
  const std::vector<Chip> chips = sniper_chips(image, options);
  std::vector<std::vector<Detection>> boxes;
  for (size_t i = 0; i < chips.size(); ++i) {
    for (Detection& box : boxes.emplace_back(boxes_of(found[i]))) {
      for (size_t k = 0; k < 4; ++k) box.xyxy[k] -= chips[i].xyxy[k % 2];
    }
  }
  return surviving_rows(joined_rows(found), chip_survivors(image, boxes, options).sorted());
}

bool pass_keeps(const Pass& pass, const Detection& box) {
  const float width = box.xyxy[2] - box.xyxy[0] + 1;
  const float height = box.xyxy[3] - box.xyxy[1] + 1;
  if (pass.keep == Pass::kLarge) return std::max(width, height) > 30;
  return pass.keep == Pass::kAll || std::min(width, height) < 100;
}

Table combine_tiles(const Pass& pass, std::span<const View> views, std::span<Table> found,
                    const MergeOptions& options) {
  if (views.size() == 1 && pass.keep == Pass::kAll) return std::move(found[0]);
  std::vector<Tile> tiles;
  for (size_t i = 0; i < views.size(); ++i) tiles.push_back({views[i].source, boxes_of(found[i])});
  const Survivors merged =
      tiles.size() > 1 ? tile_survivors(tiles, options) : all_best_first(tiles[0].detections);
  Survivors kept;
  for (size_t i = 0; i < merged.boxes.size(); ++i) {
    if (pass_keeps(pass, merged.boxes[i])) kept.add(merged.boxes[i], merged.sources[i]);
  }
  return surviving_rows(joined_rows(found), kept);
}

Table combine_passes(const DetectorConfig& config, const Plan& plan, std::span<Table> found) {
  const bool per_class = config.nms != NmsMode::kAnyClass;
  std::vector<Table> passes;
  size_t first = 0;
  for (const Pass& pass : plan.passes) {
    passes.push_back(combine_tiles(pass, std::span(plan.views).subspan(first, pass.views),
                                   found.subspan(first, pass.views),
                                   {config.merge_iou, per_class}));
    first += pass.views;
  }
  Table all = joined_rows(passes);
  if (plan.passes.size() == 1) return all;
  return surviving_rows(
      all, vote_survivors(boxes_of(all), {config.vote_iou, per_class, config.face_pyramid}));
}

}  // namespace

std::vector<Detection> boxes_of(const Table& rows) {
  std::vector<Detection> boxes(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t k = 0; k < 4; ++k) boxes[row].xyxy[k] = static_cast<float>(rows.box[row][k]);
    boxes[row].score = static_cast<float>(rows.score[row]);
    boxes[row].label = static_cast<int>(rows.category_ids[rows.category[row]].integer());
  }
  return boxes;
}

Table select_detections(const DetectorConfig& config, const View& view, ImageSize image,
                        const Candidates& candidates) {
  const NmsOptions options{config.nms_iou, config.nms == NmsMode::kPerClass, config.max_detections};
  Survivors kept = config.nms == NmsMode::kNone
                       ? all_best_first(candidates.boxes)
                       : nms_survivors(candidates.boxes, options, candidates.overlap);
  if (config.max_detections > 0) kept.truncate(config.max_detections);
  Table rows;
  rows.boxes_are_corners = true;
  const uint32_t only_image = rows.intern_image(int64_t{0});
  for (const Detection& box : kept.boxes) {
    rows.add_row(only_image, rows.intern_category(int64_t{box.label}),
                 widened(view.image_from_input(box.xyxy)));
    rows.score.push_back(box.score);
  }
  if (candidates.add_shapes) candidates.add_shapes(kept.sources, view, image, rows);
  return rows;
}

Table combine_views(const DetectorConfig& config, const Plan& plan, std::vector<Table> found) {
  Table all = config.sniper ? combine_chips(*config.sniper, plan.image, found)
                            : combine_passes(config, plan, found);
  if (!config.clip) return all;
  const std::array<float, 4> bounds = {0, 0, static_cast<float>(plan.image.width),
                                       static_cast<float>(plan.image.height)};
  const std::vector<Detection> boxes = boxes_of(all);
  for (size_t row = 0; row < all.size(); ++row)
    all.box[row] = widened(clipped_to(boxes[row].xyxy, bounds));
  return all;
}

}  // namespace boresight::detail
