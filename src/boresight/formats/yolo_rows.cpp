#include "boresight/formats/yolo_rows.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

int64_t yolo_class_of(const TextRows& rows) {
  const int64_t index = rows.integer(0, "the class");
  if (index < 0 || index > kMaxYoloClass)
    rows.refuse(str("the class is {}; it must be from 0 to {}", index, kMaxYoloClass));
  return index;
}

bool is_whole(double value) { return value >= 0 && value < 0x1p53 && value == std::floor(value); }

bool all_rows(std::span<const YoloFile> files, const auto& holds) {
  return std::ranges::all_of(files, [&](const YoloFile& file) {
    return std::ranges::all_of(file.rows, [&](const YoloRow& row) { return holds(row.numbers); });
  });
}

bool any_row(std::span<const YoloFile> files, const auto& holds) {
  return !all_rows(files, std::not_fn(holds));
}

}  // namespace

bool is_track_number(double value) { return value >= 1 && is_whole(value); }

YoloFile parse_yolo_file(const std::filesystem::path& path, Side side, Problems* problems) {
  YoloFile file;
  std::vector<size_t> ends;
  const auto parse_row = [&](const TextRows& rows) {
    file.numbers.resize(ends.empty() ? 0 : ends.back());
    // Ultralytics writes such a row for a mask with no pixels, with a track's number or without.
    if (side == Side::kDetections && rows.size() >= 2 && rows.is_number(1) &&
        rows.number(1, "the confidence") <= 1 && yolo_class_of(rows) >= 0 &&
        (rows.size() == 2 || (rows.size() == 3 && is_track_number(rows.number(2, "the track"))))) {
      ++file.shapeless;
      return;
    }
    rows.require(5, SIZE_MAX,
                 side == Side::kTruth ? "class cx cy w h" : "class cx cy w h confidence");
    const int64_t index = yolo_class_of(rows);
    for (size_t i = 1; i < rows.size(); ++i) file.numbers.push_back(rows.number(i, "a coordinate"));
    file.rows.push_back({index, static_cast<uint32_t>(rows.line())});
    ends.push_back(file.numbers.size());
  };
  attempt(problems, Problems::kBadLabel, [&] {
    const std::string text = read_text(path);
    TextRows rows(text, path.native(), TextRows::kSpaces);
    rows.skip_header("class x y width height confidence", 5);
    while (rows.next()) attempt(problems, Problems::kBadLabel, [&] { parse_row(rows); });
    rows.warn_about_comments(file.warnings);
  });
  for (size_t i = 0, start = 0; i < ends.size(); start = ends[i++])
    file.rows[i].numbers = std::span(file.numbers).subspan(start, ends[i] - start);
  return file;
}

YoloForm::YoloForm(std::span<const YoloFile> files, const YoloReading& reading)
    : keypoints(reading.classes.keypoints),
      keypoint_numbers(reading.classes.keypoint_numbers),
      side_(reading.side),
      confidence_first_(reading.confidence_first) {
  using Numbers = std::span<const double>;
  for (size_t each = 3; keypoints == 0 && reading.likely_keypoints > 0 && each >= 2; --each) {
    const size_t size = 4 + reading.likely_keypoints * each;
    if (!all_rows(files, [&](Numbers n) { return n.size() >= size && n.size() <= size + 2; }))
      continue;
    keypoints = reading.likely_keypoints;
    keypoint_numbers = each;
  }
  if (side_ == Side::kTruth) {
    // Confidences are whole only if all are 1.
    const auto has_extra = [&](Numbers n) {
      return past_pose(n.size()).value_or(n.size() % 2) == 1;
    };
    tracked_ = all_rows(files, [&](Numbers n) { return !has_extra(n) || is_whole(n.back()); }) &&
               any_row(files, [&](Numbers n) { return has_extra(n) && n.back() != 1; }) &&
               all_rows(files, [&](Numbers n) { return keypoints > 0 || n.size() <= 5; });
    return;
  }
  // A polygon may end at 1 by touching the image's edge, but not beyond it, nor in every row.
  const auto ends_past_edge = [](Numbers n) {
    return n.size() % 2 == 0 && n.back() >= 2 && is_whole(n.back());
  };
  size_t rows = 0;
  for (const YoloFile& file : files) rows += file.rows.size();
  tracked_ = any_row(files, ends_past_edge) ||
             (rows >= 3 && all_rows(files, [](Numbers n) { return n.back() == 1; })) ||
             any_row(files, [](Numbers n) { return n.size() % 2 == 1 && !is_whole(n.back()); });
}

std::optional<size_t> YoloForm::past_pose(size_t count) const {
  const size_t size = 4 + keypoints * keypoint_numbers;
  return keypoints > 0 && count >= size ? std::optional(count - size) : std::nullopt;
}

// A box and a polygon have an even count of numbers, and a pose a known one.
bool YoloForm::ends_in_track(std::span<const double> numbers) const {
  const std::optional<size_t> extra = past_pose(numbers.size());
  if (side_ == Side::kTruth) return tracked_ && extra.value_or(numbers.size() % 2) == 1;
  if (!is_track_number(numbers.back())) return false;
  if (extra) return *extra == 2;
  return numbers.size() == 6 || (tracked_ && numbers.size() > 6 && numbers.size() % 2 == 0);
}

YoloParts YoloForm::parts_of(std::span<const double> numbers) const {
  YoloParts parts{numbers};
  if (ends_in_track(numbers)) {
    parts.track = numbers.back();
    parts.shape = numbers = numbers.first(numbers.size() - 1);
  }
  if (past_pose(numbers.size()).value_or(numbers.size() % 2) > 0) {
    parts.confidence = confidence_first_ ? numbers.front() : numbers.back();
    parts.shape = numbers.subspan(confidence_first_ ? 1 : 0, numbers.size() - 1);
  }
  return parts;
}

}  // namespace boresight::detail
