#include "boresight/compat/coco_file.h"

#include <cmath>
#include <numeric>

#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco_records.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

size_t count_flagged(const Table& table, uint8_t wanted) {
  return std::count_if(table.flags.begin(), table.flags.end(),
                       [&](uint8_t flags) { return (flags & wanted) != 0; });
}

bool has_sound_ids(const Table& truth) {
  std::vector<uint64_t> ids(truth.annotation_id.begin(), truth.annotation_id.end());
  if (!std::is_sorted(ids.begin(), ids.end())) std::sort(ids.begin(), ids.end());
  return ids.empty() || (ids[0] != 0 && std::adjacent_find(ids.begin(), ids.end()) == ids.end());
}

}  // namespace

CocoRows::CocoRows(Table rows, bool ids_are_sound) : table(std::move(rows)), exact(ids_are_sound) {
  const auto sane = [](const auto& b) {
    return std::abs(b[0]) + std::abs(b[1]) + std::abs(b[2]) + std::abs(b[3]) < 1e100;
  };
  if (!std::all_of(table.box.begin(), table.box.end(), sane))
    fail("{}: a box is not finite", table.source);
  std::vector<uint32_t> itself(table.images.size());
  std::iota(itself.begin(), itself.end(), 0);
  by_image = RowGroups(table.image, itself, itself.size());
}

CocoFile::CocoFile(Input input, Side side, size_t threads) : input_(std::move(input)), side_(side) {
  if (side == Side::kTruth || input_.size() <= kMaxHeldResults) input_.hold(threads);
  for (int tries = side == Side::kTruth ? 2 : 1; tries > 0; --tries) {
    try {
      side == Side::kTruth ? read_truth(threads) : read_results(threads);
      break;
    } catch (const InvalidInput&) {
      members_.clear();
      image_ids_.clear();
      has_poses_ = false;
    }
  }
  if (!regular()) input_.hold(threads);
}

CocoFile::Text CocoFile::text() const {
  if (!input_.was_rewritten()) {
    std::string json = input_.slice(0, input_.size());
    if (!input_.was_rewritten()) return {std::move(json), false};
  }
  return {coco_results_json(rows_->table), true};
}

void CocoFile::read_truth(size_t threads) {
  Table table{.source = input_.name(), .row_noun = "annotation"};
  Table images;
  JsonFile file(input_);
  file.members([&](const std::string& key) {
    (void)file.peek();
    const uint64_t start = file.offset();
    if (key == "images") {
      // If the annotations came first, the images are read apart, to keep their order.
      Table& listed = table.images.empty() ? table : images;
      file.records(
          {.noun = "record", .threads = threads, .make_batch = coco_image_batches(listed)});
      image_ids_ = listed.image_ids.ids();
    } else if (key == "annotations") {
      const IdIndex known = table.image_ids;
      const auto make_batch = [&] {
        return coco_annotation_batch(table, Side::kTruth, {.keypoints = has_poses_}, &known);
      };
      file.records({.noun = "record", .threads = threads, .make_batch = make_batch});
    } else {
      file.skip_value();
    }
    if (!members_.emplace(key, input_.held().substr(start, file.offset() - start)).second)
      fail("{} appears twice", quote(key));
  });
  file.finish();
  if (!member("images") || !member("annotations") || !member("categories") ||
      count_flagged(table, kNoArea | kNoAnnotationId) > 0) {
    image_ids_.clear();
    return;
  }
  table.append(images);
  const bool sound = has_sound_ids(table) && count_flagged(table, kLooselyRead) == 0;
  rows_ = std::make_shared<CocoRows>(std::move(table), sound);
}

void CocoFile::read_results(size_t threads) {
  if (JsonFile(input_).peek() != '[') return;
  Table table = read_coco_results(input_, {true, true, threads});
  if (table.size() == 0 || count_flagged(table, kNoScore) > 0 ||
      table.category_ids.find(kClassless) != kNone) {
    return;
  }
  // The first record says what all the areas are.
  if ((table.flags[0] & kNoBox) == 0) {
    if (count_flagged(table, kNoBox) > 0) return;
  } else if (table.mask.empty()) {
    complete_detections(table, Table(), false, threads);
  } else {
    for (const StoredMask& mask : table.mask) {
      if (!mask.is_rle()) return;
      table.area.push_back(mask.area);
    }
    boxes_missing_ = true;
  }
  image_ids_ = table.image_ids.ids();
  rows_ = std::make_shared<CocoRows>(std::move(table), true);
}

std::shared_ptr<const CocoRows> CocoFile::rows(IouType type, size_t threads) const {
  if (!regular()) fail("{}: only Python reads this file as pycocotools does", input_.name());
  const CocoReading reading{type == IouType::kMask, type == IouType::kPose, threads};
  if (side_ == Side::kTruth && (reading.masks || (reading.keypoints && !has_poses_)))
    return std::make_shared<CocoRows>(read_coco_truth(input_, reading), rows_->exact);
  if (!boxes_missing_ || type != IouType::kBox) return rows_;
  Table boxed = rows_->table;
  complete_detections(boxed, Table(), false, threads);
  return std::make_shared<CocoRows>(std::move(boxed), true);
}

std::optional<std::string_view> CocoFile::member(const std::string& key) const {
  const auto found = members_.find(key);
  return found == members_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace boresight::detail
