#include "boresight/formats/coco_patterns.h"

#include <algorithm>

namespace boresight::detail {

// Flattened, or the compiler leaves a call for each column of each row.
[[gnu::flatten]] bool ResultPatterns::read(JsonScanner& json, Table& rows, MaskCodec& codec) {
  const char* const end = patterns_.match(json.at);
  if (end == nullptr) return false;
  json.at = end;
  const Slots& at = slots_[patterns_.label()];
  const double* const values = patterns_.values();
  const size_t row = rows.size();
  if (at.mask_text != kNone) {
    rows.mask.resize(row, {});
    rows.mask.push_back(codec.store_padded_text(patterns_.text(at.mask_text), values[at.mask_size],
                                                values[at.mask_size + 1], rows.arena));
  }
  if (at.pose != kNone) {
    rows.keypoints.resize(row, {});
    rows.keypoints.emplace_back(rows.arena.copy<double>({values + at.pose, at.pose_size}));
  }
  const uint32_t image = at.image_is_text
                             ? rows.intern_image(Id(std::string(patterns_.text(at.image))))
                             : rows.intern_image(static_cast<int64_t>(values[at.image]));
  if (at.file_name != kNone && rows.images[image].file_name.empty())
    rows.images[image].file_name = patterns_.text(at.file_name);
  std::array<double, 4> box{};
  if (at.box != kNone) box = {values[at.box], values[at.box + 1], values[at.box + 2], values[at.box + 3]};
  rows.score.push_back(values[at.score]);
  rows.add_row(image, rows.intern_category(static_cast<int64_t>(values[at.category])), box,
               at.box == kNone ? kNoBox : 0);
  return true;
}

void ResultPatterns::learn(const char* record) {
  patterns_.learn(record, [&](const RecordPatterns::Members& members) -> std::optional<uint16_t> {
    const std::optional<Slots> slots = slots_of(members);
    if (!slots) return std::nullopt;
    const size_t label = std::ranges::find(slots_, *slots) - slots_.begin();
    if (label == slots_.size()) slots_.push_back(*slots);
    return label;
  });
}

std::optional<ResultPatterns::Slots> ResultPatterns::slots_of(
    const RecordPatterns::Members& members) const {
  constexpr std::string_view kText = "\"\"";
  const bool boxless = !members.contains("bbox");
  Slots at;
  for (const auto& [key, member] : members) {
    const auto is = [&](std::string_view form, uint32_t& slot, uint32_t offset = 0) {
      slot = member.slot + offset;
      return member.form == form;
    };
    bool usual = true;
    if (key == "image_id") {
      at.image_is_text = is(kText, at.image);
      usual = at.image_is_text || member.form == "0";
    } else if (key == "category_id" || key == "score") {
      usual = is("0", key == "score" ? at.score : at.category);
    } else if (key == "bbox") {
      usual = is("[0,0,0,0]", at.box);
    } else if (key == "file_name") {
      usual = is(kText, at.file_name);
    } else if (key == "segmentation" && (reading_.masks || boxless)) {
      const bool size_first = is(R"({"size":[0,0],"counts":""})", at.mask_text, 2);
      usual = size_first || is(R"({"counts":"","size":[0,0]})", at.mask_text);
      at.mask_size = member.slot + (size_first ? 0 : 2);
    } else if (key == "keypoints" && (reading_.keypoints || boxless)) {
      // The general reader has seen that a list here holds only numbers, in threes.
      at.pose = member.slot;
      at.pose_size = std::ranges::count(member.form, '0');
      usual = at.pose_size > 0;
    } else if (key == "track_id" || key == "video" || key == "frame" || key == "time") {
      usual = !reading_.keeps_all();
    } else {
      usual = key != "poly" && key != "rbox" && key != "obb";
    }
    if (!usual) return std::nullopt;
  }
  if (at.image == kNone || at.category == kNone || at.score == kNone) return std::nullopt;
  return at;
}

}  // namespace boresight::detail
