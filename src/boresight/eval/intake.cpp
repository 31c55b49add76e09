#include "boresight/eval/intake.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "boresight/core/setting_spec.h"
#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/image_names.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

size_t first_row_with(const Column<uint32_t>& column, uint32_t index) {
  return std::find(column.begin(), column.end(), index) - column.begin();
}

std::string place_of(const Table& table, size_t row) {
  return row < table.size() ? table.where(row) : table.source;
}

bool all_of_other_type(const IdIndex& known, const Id& id) {
  return known.size() > 0 && std::none_of(known.ids().begin(), known.ids().end(),
                                          [&](const Id& k) { return k.is_text() == id.is_text(); });
}

[[noreturn]] void refuse_type(const std::string& place, const char* key, const Id& id,
                              const Table& truth, const Id& example, const char* more) {
  fail("{}: {} {} is a {}, but in {} each is a {}, such as {}; write both with the same type{}",
       place, key, show(id), id.is_text() ? "string" : "number", truth.source,
       id.is_text() ? "number" : "string", show(example), more);
}

void resolve_images(Intake& in, const Truth& truth, Protocol::UnknownImages policy, Tally& tally) {
  const IdIndex& known = truth.table.image_ids;
  const auto index_of = [&](const Id& id) {
    const uint32_t index = known.find(id);
    return index != kNone && (truth.table.images[index].listed || truth.image_slot[index] != kNone)
               ? index
               : kNone;
  };
  const std::vector<Id>& ids = in.table.image_ids.ids();
  bool misnamed = in.table.named_by_file;
  for (uint32_t i = 0; i < ids.size(); ++i) {
    if (const uint32_t index = index_of(ids[i]); index != kNone) {
      const std::string& name = in.table.images[i].file_name;
      const std::string& true_name = truth.table.images[index].file_name;
      if (!name.empty() && !true_name.empty() && name != true_name &&
          ImageName(name).stem() != ImageName(true_name).stem() && !std::exchange(misnamed, true)) {
        tally.warnings.insert(
            str("{}: image {} is the file {}, but {} in {}. Results are scored by id; give both "
                "files the same ids.",
                in.table.source, show(ids[i]), quote(name), quote(true_name), truth.table.source));
      }
      in.image_slot.push_back(std::min(truth.image_slot[index], kSlotLeftOut));
      continue;
    }
    in.image_slot.push_back(policy == Protocol::UnknownImages::kScore ? kNone : kSlotLeftOut);
    if (policy == Protocol::UnknownImages::kSkip) tally.skipped.insert(ids[i]);
    // A results file may list more images than it has results for.
    if (policy != Protocol::UnknownImages::kRefuse || (in.rows[i].empty() && ids.size() > 1))
      continue;
    const std::string place = place_of(in.table, first_row_with(in.table.image, i));
    if (all_of_other_type(known, ids[i]))
      refuse_type(place, "image_id", ids[i], truth.table, known[0], "");
    const size_t unknown =
        std::count_if(ids.begin(), ids.end(), [&](const Id& id) { return index_of(id) == kNone; });
    fail(
        "{}: image_id {} is not in {} ({} of the {} here are not); check that both are of the same "
        "split",
        place, show(ids[i]), truth.table.source, unknown, counted(ids.size(), "image"));
  }
}

void resolve_categories(Intake& in, const Truth& truth, bool takes_classless, Tally& tally) {
  std::vector<uint32_t> indices;
  indices.reserve(in.table.categories.size());
  in.category_slot.reserve(in.table.categories.size());
  for (const Id& id : in.table.category_ids.ids())
    indices.push_back(truth.result_classes.find(truth.table, id));
  const IdIndex& known = truth.table.category_ids;
  bool misnamed = false;
  const Id* lowest = nullptr;
  const Id* highest = nullptr;
  for (uint32_t i = 0; i < indices.size(); ++i) {
    const Id& id = in.table.category_ids[i];
    const auto first_row = [&] { return first_row_with(in.table.category, i); };
    if (id == kClassless) {
      if (!takes_classless) {
        fail(
            "{}: there is no category_id; give one, or score proposals with `class_agnostic=True` "
            "or "
            "`protocol=\"recall\"`",
            place_of(in.table, first_row()));
      }
      in.category_slot.push_back(kSlotClassless);
      continue;
    }
    if (lowest == nullptr || id < *lowest) lowest = &id;
    if (highest == nullptr || id > *highest) highest = &id;
    if (indices[i] != kNone &&
        (truth.table.categories[indices[i]].listed || truth.category_slot[indices[i]] != kNone)) {
      in.category_slot.push_back(std::min(truth.category_slot[indices[i]], kSlotLeftOut));
      const std::string& name = in.table.categories[i].name;
      const std::string& true_name = truth.table.categories[indices[i]].name;
      if (!name.empty() && !true_name.empty() && name != true_name &&
          !std::exchange(misnamed, true)) {
        tally.warnings.insert(
            str("{}: category {} is named {}, but {} in {}. Results are scored by id; give both "
                "files the same ids.",
                in.table.source, show(id), quote(name), quote(true_name), truth.table.source));
      }
      continue;
    }
    in.category_slot.push_back(kNone);
    if (in.table.categories[i].listed && first_row() == in.table.size()) continue;
    if (truth.result_classes.by_id() && all_of_other_type(known, id)) {
      refuse_type(place_of(in.table, first_row()), "category_id", id, truth.table, known[0],
                  id.is_text() ? ", or pass `result_classes=\"name\"`"
                               : ", or pass `result_classes=\"index\"`");
    }
    tally.unknown_categories.insert(id);
  }
  if (lowest == nullptr) return;
  tally.note_category(*lowest);
  tally.note_category(*highest);
}

void reinterpret_boxes(Intake& in, const Truth& truth, const std::string& form, bool normalised) {
  if (in.table.boxes_from_centres && form == "xyxy") {
    fail("{}: YOLO's rows hold centres and sizes; leave out `result_boxes`", in.table.source);
  }
  if (in.table.boxes_from_centres || (form.empty() && !normalised)) return;
  if (!form.empty()) in.table.boxes_are_corners = form == "xyxy";
  for (size_t row = 0; row < in.table.size(); ++row) {
    auto& box = in.table.box[row];
    const uint32_t slot = in.image_slot[in.table.image[row]];
    if (normalised && slot < kSlotLeftOut) {
      const ImageInfo& image = truth.image(slot);
      if (image.width == 0 || image.height == 0) {
        fail("{}: `normalised` needs the image's width and height; add them to {}",
             in.table.where(row), truth.table.source);
      }
      box = {box[0] * image.width, box[1] * image.height, box[2] * image.width,
             box[3] * image.height};
      if (!in.table.quad_at(row).empty()) {
        const Scale scale{static_cast<double>(image.width), static_cast<double>(image.height)};
        in.table.quad[row] = scale.of_points(in.table.quad[row], 2, in.table.arena);
        if (!in.table.area.empty()) in.table.area[row] *= scale.x * scale.y;
      }
    }
    if (form == "cxcywh") box = {box[0] - box[2] / 2, box[1] - box[3] / 2, box[2], box[3]};
  }
}

}  // namespace

Intake::Intake(Table found, const Truth& truth, const Protocol::Traits& traits,
               const Settings& settings, size_t threads, Tally& tally)
    : table(std::move(found)) {
  if (table.unaligned)
    align_results(table, truth.table,
                  traits.takes_classless || settings.contains("result_classes"));
  std::vector<uint32_t> itself(table.images.size());
  std::iota(itself.begin(), itself.end(), 0);
  rows = RowGroups(table.image, itself, itself.size());
  resolve_images(*this, truth, traits.unknown_images, tally);
  resolve_categories(*this, truth, traits.takes_classless, tally);
  reinterpret_boxes(*this, truth, setting<std::string>(settings, "result_boxes"),
                    setting<bool>(settings, "normalised"));
  // YOLO's polygons come without a box, so where masks are compared, they give the size too.
  const bool outlines =
      table.boxes_from_centres && shape_kind(settings).column == ShapeColumn::kMask;
  complete_detections(table, truth.table, traits.area_from_masks || outlines, threads);
  tally.notes.insert(table.notes.begin(), table.notes.end());
  tally.warnings.insert(table.warnings.begin(), table.warnings.end());
}

ImageInput Intake::input(const Truth& truth, uint32_t image, uint32_t slot,
                         std::vector<uint32_t>& buffer) const {
  const std::span<const uint32_t> own = image == kNone ? std::span<const uint32_t>() : rows[image];
  std::span<const uint32_t> by_score = own;
  const auto higher = [&](uint32_t a, uint32_t b) { return table.score[a] > table.score[b]; };
  if (!std::is_sorted(own.begin(), own.end(), higher)) {
    buffer.assign(own.begin(), own.end());
    std::stable_sort(buffer.begin(), buffer.end(), higher);
    by_score = buffer;
  }
  const bool known = slot != kNone;
  return {slot,
          known ? truth.image(slot) : table.images[image],
          known ? truth.objects[slot] : std::span<const uint32_t>(),
          table,
          own,
          by_score,
          category_slot,
          known ? &truth.catalog.images[slot] : &table.image_ids[image]};
}

}  // namespace boresight::detail
