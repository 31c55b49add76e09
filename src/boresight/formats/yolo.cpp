#include "boresight/formats/yolo.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/yolo_rows.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/io/text_rows.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

bool reaches_outside(std::span<const double> box) {
  return std::abs(box[0] - 0.5) + box[2] / 2 > 0.52 || std::abs(box[1] - 0.5) + box[3] / 2 > 0.52;
}

// If the numbers after a box come in threes that end in 0, 1 or 2: the highest of those. Else -1.
double top_visibility(std::span<const double> numbers) {
  if (numbers.size() < 7 || (numbers.size() - 4) % 3 != 0) return -1;
  double top = 0;
  for (size_t i = 6; i < numbers.size(); i += 3) {
    if (numbers[i] != 0 && numbers[i] != 1 && numbers[i] != 2) return -1;
    top = std::max(top, numbers[i]);
  }
  return top;
}

// Adds rows to a table, and counts what makes their reading doubtful.
class YoloTableBuilder {
 public:
  YoloTableBuilder(Table& table, const YoloReading& reading, const YoloForm& form)
      : table_(table), reading_(reading), form_(form) {}

  void add(uint32_t image, const YoloRow& row) {
    const YoloParts parts = form_.parts_of(row.numbers);
    const std::span<const double> shape = parts.shape;
    const bool pose = form_.keypoints > 0 && shape.size() > 4;
    check(image, row, parts, pose);
    const bool found = reading_.side == Side::kDetections;
    table_.add_row(image, table_.intern_category(row.class_index),
                   {shape[0] - shape[2] / 2, shape[1] - shape[3] / 2, shape[2], shape[3]},
                   found && !parts.confidence ? kNoScore : 0);
    table_.line.push_back(row.line);
    if (found) table_.score.push_back(parts.confidence.value_or(1));
    if (parts.track) last_of(table_.track) = 1 + static_cast<uint64_t>(*parts.track);
    if (pose) {
      add_pose(shape.subspan(4));
    } else if (shape.size() > 4) {
      add_polygon(shape);
    }
    if (parts.confidence && shape.size() == 4) {
      outside_ += reaches_outside(row.numbers) ? 1 : 0;
      outside_shifted_ += reaches_outside(row.numbers.subspan(1)) ? 1 : 0;
    }
  }

  void finish() {
    const auto fill = [&](auto& column) { column.resize(column.empty() ? 0 : table_.size(), {}); };
    fill(table_.track);
    fill(table_.mask);
    fill(table_.keypoints);
    warn_about_poses();
    warn_about_confidences();
    if (reading_.side == Side::kTruth && !table_.track.empty()) {
      warn(
          "its rows end in one more number, which is whole, and is read as a track's. If these "
          "are predictions, give the ground truth first.");
    }
  }

 private:
  template <typename T>
  T& last_of(Column<T>& column) {
    column.resize(table_.size(), {});
    return column.back();
  }

  void warn(const std::string& text) { table_.warnings.push_back(table_.source + ": " + text); }

  void check(uint32_t image, const YoloRow& row, const YoloParts& parts, bool pose) const {
    const auto place = [&] {
      return str("{}: line {}", printable(table_.images[image].label_file), row.line);
    };
    const YoloClasses& classes = reading_.classes;
    if (!classes.names.empty() && !classes.names.contains(row.class_index) &&
        (reading_.side == Side::kTruth || row.class_index != classes.names.rbegin()->first + 1))
      refuse_unnamed_class(place(), row.class_index, classes.names.size(), classes.source);
    if (form_.keypoints == 0 &&
        (top_visibility(parts.shape) == 2 || top_visibility(row.numbers) == 2)) {
      fail(
          "{}: every third number is 0, 1 or 2, as a keypoint's visibility is; for poses, give a "
          "data.yaml that has their kpt_shape, or pass one as `names`",
          place());
    }
    if (parts.confidence && reading_.side == Side::kTruth) {
      fail(
          "{}: there is one number too many, like a prediction's confidence; give the ground truth "
          "first, and for poses a data.yaml with kpt_shape",
          place());
    }
    if (const size_t needed = 4 + form_.keypoints * form_.keypoint_numbers;
        pose && parts.shape.size() != needed) {
      fail("{}: there are {} numbers, but the kpt_shape in {} needs {}", place(),
           parts.shape.size(), classes.source, needed);
    }
    for (const double value : pose ? parts.shape.first(4) : parts.shape) {
      if (std::abs(value) <= 2) continue;
      fail(
          "{}: {} is not a fraction; YOLO's coordinates are divided by the image's width and "
          "height",
          place(), value);
    }
  }

  void add_pose(std::span<const double> values) {
    const std::span<double> pose = table_.arena.allocate<double>(3 * form_.keypoints);
    for (size_t point = 0; point < form_.keypoints; ++point) {
      const double* const given = &values[point * form_.keypoint_numbers];
      const bool placed = given[0] > 0 || given[1] > 0;
      std::copy_n(given, 2, &pose[3 * point]);
      pose[3 * point + 2] = form_.keypoint_numbers == 3 ? given[2] : placed ? 2 : 0;
    }
    if (!any_visible(pose)) table_.flags.back() |= kNoKeypoints;
    last_of(table_.keypoints) = pose;
  }

  void add_polygon(std::span<const double> ring) {
    Corners c{ring[0], ring[1], ring[0], ring[1]};
    for (size_t i = 2; i < ring.size(); i += 2) {
      c = {std::min(c.x1, ring[i]), std::min(c.y1, ring[i + 1]), std::max(c.x2, ring[i]),
           std::max(c.y2, ring[i + 1])};
    }
    table_.set_xywh(table_.size() - 1, box_from(c));
    packed_.assign(1, static_cast<double>(ring.size()));
    packed_.insert(packed_.end(), ring.begin(), ring.end());
    last_of(table_.mask) = MaskCodec::store_polygons(packed_, table_.arena);
    flagged_ += top_visibility(ring) >= 0 ? 1 : 0;
  }

  // Real outlines differ in length. Poses do not, and nor do rotated boxes, with their four
  // corners.
  void warn_about_poses() {
    if (table_.size() == 0 || !table_.has_mask(0)) return;
    const size_t length = table_.mask[0].polygons().size();
    const auto alike = [&](const StoredMask& mask) {
      return mask.form != StoredMask::kAbsent && mask.polygons().size() == length;
    };
    if (length <= 9 || !std::ranges::all_of(table_.mask, alike)) return;
    constexpr size_t kCocoPose = 1 + 4 + 17 * 3;
    if (table_.size() < 3 && flagged_ < table_.size() && length != kCocoPose + 1) return;
    warn(
        str("all {} are equally long, as poses are, but were read as polygons. If they are poses, "
            "pass `names` with a data.yaml that has their kpt_shape.",
            counted(table_.size(), "row")));
  }

  void warn_about_confidences() {
    if (table_.score.empty()) return;
    if (const double top = std::ranges::max(table_.score);
        top > 1 && std::ranges::all_of(table_.score, is_track_number)) {
      warn(
          str("every row ends in a whole number, up to {}, which is ranked as its confidence. If "
              "those are tracks' numbers, the scores mean nothing: save the confidences too "
              "(Ultralytics: save_conf=True).",
              top));
    }
    if (!reading_.confidence_first && outside_ * 4 > table_.size() &&
        outside_shifted_ * 4 < outside_) {
      warn(
          str("{} of {} reach outside their image, but few would if the confidence came before "
              "the box. If it does, pass `confidence_first=True`.",
              outside_, counted(table_.size(), "box", "boxes")));
    }
  }

  Table& table_;
  const YoloReading& reading_;
  const YoloForm& form_;
  std::vector<double> packed_;
  size_t outside_ = 0;          // Boxes that reach outside the image,
  size_t outside_shifted_ = 0;  // and those that would if the confidence came first.
  size_t flagged_ = 0;          // Polygons in which every third number is 0 or 1.
};

}  // namespace

void refuse_unnamed_class(const std::string& place, int64_t index, size_t names,
                          const std::string& source) {
  fail("{}: class {} is not among the {} in {}, which count from 0; give the right file as `names`",
       place, index, counted(names, "name"), source);
}

void read_yolo_rows(Table& table, const YoloReading& reading) {
  std::vector<YoloFile> files(table.images.size());
  parallel_for(files.size(), reading.threads, [&](size_t i, size_t) {
    if (const std::string& path = table.images[i].label_file; !path.empty())
      files[i] = parse_yolo_file(path, reading.side, reading.problems);
  });
  const YoloForm form(files, reading);
  YoloTableBuilder builder(table, reading, form);
  size_t shapeless = 0;
  bool has_warned = false;
  for (uint32_t image = 0; image < files.size(); ++image) {
    const YoloFile file = std::move(files[image]);
    for (const YoloRow& row : file.rows)
      attempt(reading.problems, Problems::kBadLabel, [&] { builder.add(image, row); });
    shapeless += file.shapeless;
    if (!file.warnings.empty() && !std::exchange(has_warned, true))
      table.warnings.push_back(file.warnings[0]);
  }
  if (shapeless > 0) {
    table.warnings.push_back(
        str("{}: there is a class and a confidence but no shape in {}, as for an empty mask. Those "
            "are not scored.",
            table.source, counted(shapeless, "row")));
  }
  builder.finish();
  table.in_fractions = table.boxes_from_centres = table.classes_are_indices = true;
}

void scale_to_pixels(Table& table) {
  for (size_t row = 0; row < table.size(); ++row) {
    const ImageInfo& image = table.images[table.image[row]];
    scale_shapes(table, row, {1.0 * image.width, 1.0 * image.height});
  }
  table.in_fractions = false;
}

void size_yolo_poses(Table& truth) {
  constexpr double kShareOfBox = 0.53;
  if (!truth.boxes_from_centres || truth.keypoints.empty() || !truth.area.empty()) return;
  for (size_t row = 0; row < truth.size(); ++row)
    truth.area.push_back(truth.xywh(row).area() * (truth.pose(row).empty() ? 1 : kShareOfBox));
  truth.warnings.push_back(
      str("{}: YOLO's poses have no area, so each is given {} of its box's, as in Ultralytics.",
          truth.source, kShareOfBox));
}

bool has_confidences(const std::vector<std::string>& paths, const YoloClasses& classes) {
  constexpr size_t kEnoughRows = 100;
  std::vector<YoloFile> files;
  size_t rows = 0;
  for (size_t i = 0; i < paths.size() && rows < kEnoughRows; ++i) {
    files.push_back(parse_yolo_file(paths[i], Side::kDetections, nullptr));
    rows += files.back().rows.size();
    if (files.back().rows.empty()) files.pop_back();
  }
  if (files.empty()) return false;
  const auto first_row_as = [&](Side side) {
    const YoloForm form(files, {side, classes});
    return form.parts_of(files[0].rows[0].numbers);
  };
  return first_row_as(Side::kDetections).confidence && !first_row_as(Side::kTruth).track;
}

bool starts_with_yolo_row(const std::filesystem::path& path) {
  try {
    const std::string text = decode_text(read_file(path), {});
    TextRows rows(text, {}, TextRows::kSpaces);
    if (!rows.next() || rows.size() < 5) return false;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!rows.is_number(i)) return false;
    }
    return true;
  } catch (const InvalidInput&) {
    return false;  // A read-me may hold anything.
  }
}

}  // namespace boresight::detail
