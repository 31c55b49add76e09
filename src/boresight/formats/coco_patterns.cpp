#include "boresight/formats/coco_patterns.h"

#include <algorithm>

#include "boresight/core/error.h"
#include "boresight/geometry/keypoints.h"

namespace boresight::detail {

CocoPatterns::CocoPatterns(Side side, const CocoReading& reading, const IdIndex* known)
    : truth_(side == Side::kTruth),
      reading_(reading),
      known_(known),
      patterns_({"image_id", "category_id", truth_ ? "id" : ""}, {"segmentation"},
                // An annotation with more values is a crowd, whose counts no other repeats.
                truth_ ? 96 : 1024) {}

// Returns the records before the first bad mask, which is left to the general reader to report.
std::span<const MatchedRecord> CocoPatterns::add_shapes(std::span<const MatchedRecord> records,
                                                        Table& rows, MaskCodec& codec) const {
  for (size_t i = 0; i < records.size(); ++i) {
    const auto& [next, numbers, texts, label] = records[i];
    const Places& at = places_[label];
    if (at.mask_text != kNone) {
      try {
        const StoredMask mask = codec.store_padded_text(texts[at.mask_text], numbers[at.mask_size],
                                                        numbers[at.mask_size + 1], rows.arena);
        rows.mask.resize(rows.size() + i, {});
        rows.mask.push_back(mask);
      } catch (const InvalidInput&) {
        return records.first(i);
      }
    }
    if (at.pose == kNone) continue;
    rows.keypoints.resize(rows.size() + i, {});
    rows.keypoints.emplace_back(rows.arena.copy<double>({numbers + at.pose, at.pose_size}));
  }
  return records;
}

size_t CocoPatterns::read(std::string_view& text, const char* limit, Table& rows,
                          MaskCodec& codec) {
  std::span<const MatchedRecord> records = patterns_.match(text, limit);
  if (any_shapes_) records = add_shapes(records, rows, codec);
  if (records.empty()) return 0;
  const auto extended = [&](auto& column) {
    column.resize(column.size() + records.size());
    return &column[column.size() - records.size()];
  };
  uint32_t* const images = extended(rows.image);
  uint32_t* const categories = extended(rows.category);
  std::array<double, 4>* const boxes = extended(rows.box);
  uint8_t* const flags = extended(rows.flags);
  double* const scores_or_areas = extended(truth_ ? rows.area : rows.score);
  uint64_t* const ids = truth_ ? extended(rows.annotation_id) : nullptr;
  for (size_t i = 0; i < records.size(); ++i) {
    const double* const numbers = records[i].numbers;
    const Places& at = places_[records[i].label];
    const auto whole = [&](uint32_t place) { return static_cast<int64_t>(numbers[place]); };
    images[i] =
        at.image != kNone
            ? number_of_image(whole(at.image), known_, rows)
            : number_of_image(Id(std::string(records[i].texts[at.image_text])), known_, rows);
    if (at.file_name != kNone && rows.images[images[i]].file_name.empty())
      rows.images[images[i]].file_name = records[i].texts[at.file_name];
    categories[i] = rows.intern_category(whole(at.category));
    boxes[i] = {};
    if (at.box != kNone) std::memcpy(&boxes[i], numbers + at.box, sizeof boxes[i]);
    scores_or_areas[i] = numbers[truth_ ? at.area : at.score];
    flags[i] = at.box == kNone ? kNoBox : 0;
    if (ids == nullptr) continue;
    ids[i] = whole(at.id);
    if (at.crowd != kNone && numbers[at.crowd] != 0) flags[i] |= kCrowd;
    if (at.ignore != kNone && numbers[at.ignore] != 0) flags[i] |= kIgnore;
    if (at.visible != kNone ? numbers[at.visible] == 0
                            : at.pose == kNone || !any_visible({numbers + at.pose, at.pose_size}))
      flags[i] |= kNoKeypoints;
  }
  text.remove_prefix(records.back().next - text.data());
  return records.size();
}

void CocoPatterns::learn(const char* record, const char* next) {
  if (!reading_.by_patterns) return;
  patterns_.learn(record, next,
                  [&](const RecordPatterns::Members& members) -> std::optional<uint16_t> {
                    const std::optional<Places> places = places_of(members);
                    if (!places) return std::nullopt;
                    any_shapes_ |= places->mask_text != kNone || places->pose != kNone;
                    const size_t label = std::ranges::find(places_, *places) - places_.begin();
                    if (label == places_.size()) places_.push_back(*places);
                    return label;
                  });
}

std::optional<CocoPatterns::Places> CocoPatterns::places_of(
    const RecordPatterns::Members& members) const {
  Places at;
  for (const auto& [key, member] : members) {
    if (!place(key, member, !members.contains("bbox"), at)) return std::nullopt;
  }
  const bool whole = (at.image != kNone || at.image_text != kNone) && at.category != kNone &&
                     (truth_ ? at.id != kNone && at.area != kNone : at.score != kNone);
  return whole ? std::optional(at) : std::nullopt;
}

// False for a member that only the general reader understands.
bool CocoPatterns::place(std::string_view key, const RecordPatterns::Member& member, bool boxless,
                         Places& at) const {
  const auto is = [&](std::string_view form, uint32_t& place) {
    if (member.form == form) place = form == "\"\"" ? member.text : member.number;
    return member.form == form;
  };
  if (key == "image_id") return is("0", at.image) || is("\"\"", at.image_text);
  if (key == "category_id") return is("0", at.category);
  if (key == "bbox") return is("[0,0,0,0]", at.box);
  if (key == "segmentation" && (reading_.masks || reading_.quads || boxless)) {
    at.mask_text = member.text;
    return is(R"({"size":[0,0],"counts":""})", at.mask_size) ||
           is(R"({"counts":"","size":[0,0]})", at.mask_size);
  }
  if (key == "keypoints" && (reading_.keypoints || boxless)) {
    // The general reader has seen that a list here holds only numbers, in threes.
    at.pose = member.number;
    at.pose_size = std::ranges::count(member.form, '0');
    return at.pose_size > 0;
  }
  if (truth_) {
    if (key == "id") return is("0", at.id);
    if (key == "area") return is("0", at.area);
    if (key == "iscrowd") return is("0", at.crowd);
    if (key == "ignore") return is("0", at.ignore);
    if (key == "num_keypoints") return is("0", at.visible);
  } else {
    if (key == "score") return is("0", at.score);
    if (key == "file_name") return is("\"\"", at.file_name);
  }
  if (key == "track_id" || key == "video" || key == "frame" || key == "time" || key == "difficulty")
    return !reading_.keeps_all();
  return key != "poly" && key != "rbox" && key != "obb";
}

}  // namespace boresight::detail
