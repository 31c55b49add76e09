#include "boresight/infer/combine.h"

#include "boresight/geometry/overlap.h"
#include "boresight/infer/head_shapes.h"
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
  for (size_t row = 0; row < kept.size(); ++row) {
    kept.box[row] = widened(survivors.boxes[row].xyxy);
    if (const auto found = survivors.pieces.find(survivors.sources[row]);
        found != survivors.pieces.end())
      join_shapes(rows, found->second, kept, row);
    if (kept.quad.empty()) continue;
    const Corners bounds = quad_bounds(kept.quad[row]);
    kept.box[row] = {bounds.x1, bounds.y1, bounds.x2, bounds.y2};
  }
  return kept;
}

// The upright bounds of slanted neighbours overlap, where the objects do not.
PartOverlap rotated_part_overlap(const Table& rows) {
  if (rows.quad.empty()) return {};
  return [&rows](uint32_t a, uint32_t b, const std::array<float, 4>& part) {
    return rotated_iou_within(rows.quad[a], rows.quad[b], {part[0], part[1], part[2], part[3]});
  };
}

// Where a tile cuts a slanted object, the piece's box is smaller than that part of the whole's box,
// and only their masks agree. For a tiny object it is the other way round. So either counts.
PartOverlap tile_overlap(const Table& rows, double enough) {
  if (rows.mask.empty() || !rows.quad.empty()) return rotated_part_overlap(rows);
  return [&rows, enough, boxes = boxes_of(rows)](uint32_t a, uint32_t b,
                                                 const std::array<float, 4>& part) {
    const double iou = corner_iou(clipped_to(boxes[a].xyxy, part), clipped_to(boxes[b].xyxy, part));
    if (iou == 0 || iou >= enough || !rows.has_mask(a) || !rows.has_mask(b)) return iou;
    return mask_iou_within(rows.mask[a], rows.mask[b], {part[0], part[1], part[2], part[3]});
  };
}

ShapeOverlap rotated_overlap(const Table& rows) {
  if (rows.quad.empty()) return {};
  return [within = rotated_part_overlap(rows)](uint32_t a, uint32_t b) {
    return within(a, b, {-1e18F, -1e18F, 1e18F, 1e18F});
  };
}

Table combine_chips(const SniperOptions& options, ImageSize image, std::span<Table> found) {
  const std::vector<Chip> chips = sniper_chips(image, options);
  std::vector<std::vector<Detection>> boxes;
  for (size_t i = 0; i < chips.size(); ++i) {
    for (Detection& box : boxes.emplace_back(boxes_of(found[i]))) {
      for (size_t k = 0; k < 4; ++k) box.xyxy[k] -= chips[i].xyxy[k % 2];
    }
  }
  const Table all = joined_rows(found);
  return surviving_rows(all, chip_survivors(image, boxes, options, rotated_overlap(all)).sorted());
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
  const Table all = joined_rows(found);
  Survivors merged = tiles.size() > 1
                         ? tile_survivors(tiles, options, tile_overlap(all, options.iou))
                         : all_best_first(tiles[0].detections);
  Survivors kept{.pieces = std::move(merged.pieces)};
  for (size_t i = 0; i < merged.boxes.size(); ++i) {
    if (pass_keeps(pass, merged.boxes[i])) kept.add(merged.boxes[i], merged.sources[i]);
  }
  return surviving_rows(all, kept);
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
      all, vote_survivors(boxes_of(all), {config.vote_iou, per_class, config.face_pyramid},
                          rotated_overlap(all)));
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
  if (candidates.classes > 0 && config.model.classes > 0 &&
      candidates.classes != config.model.classes) {
    fail(
        "the model's outputs have {} as the preset {} reads them, but its metadata names {}; "
        "export it again",
        counted(candidates.classes, "class", "classes"), config.preset, config.model.classes);
  }
  const NmsOptions options{config.nms_iou, config.nms == NmsMode::kPerClass, config.max_detections};
  Survivors kept =
      config.nms == NmsMode::kNone || !(candidates.needs_nms || config.nms_was_asked)
          ? all_best_first(candidates.boxes)
          : nms_survivors(candidates.boxes, options, candidates.overlap, candidates.fast_nms);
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
  if (view.mirror) swap_mirrored_keypoints(rows, config.flip_keypoints);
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
  clip_keypoints(all, plan.image);
  return all;
}

}  // namespace boresight::detail
