#include "boresight/formats/coco_writer.h"

#include <bit>
#include <cmath>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/json_writer.h"
#include "boresight/formats/results.h"
#include "boresight/formats/yolo.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

void write_shapes(JsonWriter& json, const Table& table, size_t row, bool with_box) {
  if (row % 4096 == 0) check_interrupt();
  json.key("image_id").value(table.image_ids[table.image[row]]);
  const Id& category = table.category_ids[table.category[row]];
  if (category != kClassless) json.key("category_id").value(category);
  const Box box = table.xywh(row);
  if (with_box) json.key("bbox").array(std::array{box.x, box.y, box.w, box.h});
  if (table.has_mask(row)) write_mask(json.key("segmentation"), table.mask[row]);
  if (!table.pose(row).empty()) json.key("keypoints").array(table.pose(row));
  if (!table.quad_at(row).empty()) json.key("poly").array(table.quad[row]);
  if (!table.track.empty() && table.track[row] != 0)
    json.key("track_id").value(table.track[row] - 1);
}

void write_frame(JsonWriter& json, const ImageInfo& image) {
  if (image.video.empty()) return;
  json.key("video").value(image.video).key("frame");
  if (image.frame == std::floor(image.frame) && std::abs(image.frame) <= UINT32_MAX) {
    json.value(static_cast<int64_t>(image.frame));
  } else {
    json.value(image.frame);
  }
  if (image.time) json.key("time").value(*image.time);
}

void write_listings(JsonWriter& json, const Table& truth) {
  json.key("images").begin_array();
  for (size_t i = 0; i < truth.images.size(); ++i) {
    const ImageInfo& image = truth.images[i];
    if (!image.listed) continue;
    json.begin_object().key("id").value(truth.image_ids[i]);
    if (image.width > 0) json.key("width").value(image.width).key("height").value(image.height);
    if (!image.file_name.empty()) json.key("file_name").value(image.file_name);
    write_frame(json, image);
    if (image.crowd_index) json.key("crowdIndex").value(*image.crowd_index);
    if (!image.absent_categories.empty() || !image.partial_categories.empty()) {
      json.key("neg_category_ids").array(image.absent_categories);
      json.key("not_exhaustive_category_ids").array(image.partial_categories);
    }
    json.end_object();
  }
  json.end_array().key("categories").begin_array();
  for (size_t i = 0; i < truth.categories.size(); ++i) {
    const CategoryInfo& category = truth.categories[i];
    if (!category.listed) continue;
    const Id& id = truth.category_ids[i];
    json.begin_object().key("id").value(id).key("name").value(
        category.name.empty() ? id.str() : category.name);
    if (!category.group.empty()) json.key("frequency").value(category.group);
    if (!category.keypoint_names.empty()) json.key("keypoints").array(category.keypoint_names);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

void write_mask(JsonWriter& json, const StoredMask& mask) {
  if (mask.form == StoredMask::kPolygons) {
    json.begin_array();
    for_each_ring(mask.polygons(), [&](std::span<const double> ring) { json.array(ring); });
    json.end_array();
    return;
  }
  json.begin_object().key("size").array(std::array{mask.height, mask.width}).key("counts");
  if (mask.form == StoredMask::kText) {
    json.value(mask.text());
  } else {
    json.value(encode_rle_text(counts_from_edges(mask.edges(), mask.height * mask.width)));
  }
  json.end_object();
}

std::string coco_truth_json(const Table& truth) {
  JsonWriter json;
  json.begin_object().key("info").begin_object().end_object();
  write_listings(json, truth);
  json.key("annotations").begin_array();
  for (size_t row = 0; row < truth.size(); ++row) {
    json.begin_object().key("id").value(row + 1);
    write_shapes(json, truth, row, true);
    json.key("area")
        .value(truth.area_of(row))
        .key("iscrowd")
        .value((truth.flags[row] & kCrowd) != 0 ? 1 : 0);
    if ((truth.flags[row] & kIgnore) != 0) json.key("ignore").value(1);
    if (!truth.too_hard.empty()) json.key("difficulty").value(std::popcount(truth.too_hard[row]));
    if (const auto pose = truth.pose(row); !pose.empty()) {
      size_t visible = 0;
      for (size_t i = 2; i < pose.size(); i += 3) visible += pose[i] > 0 ? 1 : 0;
      json.key("num_keypoints")
          .value((truth.flags[row] & kNoKeypoints) != 0 ? 0 : std::max<size_t>(visible, 1));
    }
    json.end_object();
  }
  return json.end_array().end_object().take() + '\n';
}

void write_coco_records(JsonWriter& json, const Table& found) {
  for (size_t row = 0; row < found.size(); ++row) {
    json.begin_object();
    write_shapes(json, found, row, (found.flags[row] & kNoBox) == 0);
    write_frame(json, found.images[found.image[row]]);
    json.key("score").value(found.score[row]).end_object();
  }
}

std::string coco_results_json(const Table& found) {
  JsonWriter json;
  write_coco_records(json.begin_array(), found);
  return json.end_array().take() + '\n';
}

}  // namespace boresight::detail

namespace boresight {

void GroundTruth::save(const std::filesystem::path& path) const {
  detail::Table table = detail::Table::of(*this);
  size_yolo_poses(table);
  complete_truth(table, 1);
  detail::write_file(path, coco_truth_json(table));
}

void Detections::save(const std::filesystem::path& path) const {
  const detail::Table& table = detail::Table::of(*this);
  if (table.in_fractions) {
    detail::fail(
        "{}: its coordinates are fractions, and COCO's are pixels; read it with its ground truth "
        "or with `image_dir`",
        table.source);
  }
  detail::write_file(path, coco_results_json(table));
}

void save_results(const Detections& found, const std::filesystem::path& path) { found.save(path); }

}  // namespace boresight
