#include "boresight/formats/yolo.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/image/image.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kYoloColumns = "class x y width height confidence";

size_t pose_numbers(const YoloClasses& classes) {
  return classes.keypoints * classes.keypoint_numbers;
}

// A box and a polygon have an even count of numbers, and a pose a known one.
bool row_has_confidence(size_t fields, const YoloClasses& classes) {
  const size_t count = fields - 1;
  if (classes.keypoints > 0 && count >= 4 + pose_numbers(classes))
    return count > 4 + pose_numbers(classes);
  return count % 2 == 1;
}

bool reaches_outside(std::span<const double> box) {
  return std::abs(box[0] - 0.5) + box[2] / 2 > 0.52 || std::abs(box[1] - 0.5) + box[3] / 2 > 0.52;
}

class YoloFileReader {
 public:
  YoloFileReader(const YoloClasses& classes, Side side, bool confidence_first)
      : classes_(classes), side_(side), confidence_first_(confidence_first) {}

  Table table;
  size_t outside = 0;          // Boxes that reach outside the image,
  size_t outside_shifted = 0;  // and those that would if the confidence came first.
  size_t shapeless = 0;

  void read(const std::filesystem::path& path) {
    const std::string text = read_text(path);
    const std::string name = printable(path.native());
    TextRows rows(text, name, TextRows::kSpaces);
    rows.skip_header(kYoloColumns, 5);
    while (rows.next()) read_row(rows);
  }

 private:
  void read_row(const TextRows& rows) {
    // Ultralytics writes such a row for a mask with no pixels.
    if (side_ == Side::kDetections && rows.size() == 2 && rows.is_number(1) &&
        rows.number(1, "the confidence") <= 1 && class_of(rows) >= 0) {
      ++shapeless;
      return;
    }
    rows.require(5, SIZE_MAX,
                 side_ == Side::kTruth ? "class cx cy w h" : "class cx cy w h confidence");
    const int64_t index = class_of(rows);
    numbers_.clear();
    for (size_t i = 1; i < rows.size(); ++i) numbers_.push_back(rows.number(i, "a coordinate"));
    // A tracker adds its track's number after the confidence.
    const bool tracked = side_ == Side::kDetections && classes_.keypoints == 0 &&
                         numbers_.size() == 6 && numbers_[5] >= 1 &&
                         numbers_[5] == std::floor(numbers_[5]);
    if (tracked) numbers_.pop_back();
    std::span<const double> values = numbers_;
    const bool scored = tracked || row_has_confidence(rows.size(), classes_);
    if (scored && side_ == Side::kTruth) {
      rows.refuse(
          "there is one number too many, like a prediction's confidence; give the ground truth "
          "first, and for poses a data.yaml with kpt_shape");
    }
    if (side_ == Side::kDetections)
      table.score.push_back(!scored ? 1 : confidence_first_ ? values.front() : values.back());
    if (scored && values.size() == 5) {
      outside += reaches_outside(values) ? 1 : 0;
      outside_shifted += reaches_outside(values.subspan(1)) ? 1 : 0;
    }
    if (scored) values = values.subspan(confidence_first_ ? 1 : 0, values.size() - 1);

    const bool pose = classes_.keypoints > 0 && values.size() > 4;
    if (pose && values.size() != 4 + pose_numbers(classes_)) {
      rows.refuse(str("there are {} numbers, but the kpt_shape in {} needs {}", values.size(),
                      classes_.source, 4 + pose_numbers(classes_)));
    }
    for (const double value : pose ? values.first(4) : values) {
      if (std::abs(value) > 2)
        rows.refuse(str(
            "{} is not a fraction; YOLO's coordinates are divided by the image's width and height",
            value));
    }
    table.add_row(0, table.intern_category(index),
                  {values[0] - values[2] / 2, values[1] - values[3] / 2, values[2], values[3]},
                  side_ == Side::kDetections && !scored ? kNoScore : 0);
    if (pose) {
      add_pose(values.subspan(4));
    } else if (values.size() > 4) {
      add_polygon(values);
    }
  }

  [[nodiscard]] int64_t class_of(const TextRows& rows) const {
    const int64_t index = rows.integer(0, "the class");
    if (index < 0 || index > kMaxYoloClass)
      rows.refuse(str("the class is {}; it must be from 0 to {}", index, kMaxYoloClass));
    if (!classes_.names.empty() && !classes_.names.contains(index)) {
      rows.refuse(
          str("class {} is not among the {} in {}, which count from 0; give the right file with "
              "--names",
              index, counted(classes_.names.size(), "name"), classes_.source));
    }
    return index;
  }

  void add_pose(std::span<const double> values) {
    const std::span<double> pose = table.arena.allocate<double>(3 * classes_.keypoints);
    for (size_t point = 0; point < classes_.keypoints; ++point) {
      const double* const given = &values[point * classes_.keypoint_numbers];
      const bool placed = given[0] > 0 || given[1] > 0;
      std::copy_n(given, 2, &pose[3 * point]);
      pose[3 * point + 2] = classes_.keypoint_numbers == 3 ? given[2] : placed ? 2 : 0;
    }
    if (!any_visible(pose)) table.flags.back() |= kNoKeypoints;
    table.keypoints.resize(table.size(), {});
    table.keypoints.back() = pose;
  }

  void add_polygon(std::span<const double> ring) {
    Corners c{ring[0], ring[1], ring[0], ring[1]};
    for (size_t i = 2; i < ring.size(); i += 2) {
      c = {std::min(c.x1, ring[i]), std::min(c.y1, ring[i + 1]), std::max(c.x2, ring[i]),
           std::max(c.y2, ring[i + 1])};
    }
    table.set_xywh(table.size() - 1, box_from(c));
    std::vector<double> packed = {static_cast<double>(ring.size())};
    packed.insert(packed.end(), ring.begin(), ring.end());
    table.mask.resize(table.size(), {});
    table.mask.back() = MaskCodec::store_polygons(packed, table.arena);
  }

  const YoloClasses& classes_;
  Side side_;
  bool confidence_first_;
  std::vector<double> numbers_;
};

// Real outlines differ in length. Poses do not, and nor do rotated boxes, which have four corners.
void warn_about_poses(Table& table) {
  if (table.size() < 3 || !table.has_mask(0)) return;
  const size_t length = table.mask[0].polygons().size();
  const auto alike = [&](const StoredMask& mask) {
    return mask.form != StoredMask::kAbsent && mask.polygons().size() == length;
  };
  if (length <= 9 || !std::all_of(table.mask.begin(), table.mask.end(), alike)) return;
  table.warnings.push_back(
      str("{}: all {} are equally long, as poses are, but were read as polygons. If they are "
          "poses, pass --names with a data.yaml that has their kpt_shape.",
          table.source, counted(table.size(), "row")));
}

// The fields in the first row of labels that has a shape. 0 if there is none.
size_t first_row_size(const YoloDataset& dataset) {
  for (const auto& [stem, entry] : dataset.entries) {
    if (entry.labels.empty()) continue;
    const std::string text = read_text(entry.labels);
    TextRows rows(text, entry.labels.native(), TextRows::kSpaces);
    rows.skip_header(kYoloColumns, 5);
    while (rows.next()) {
      if (rows.size() > 2) return rows.size();
    }
  }
  return 0;
}

}  // namespace

Table read_yolo(const YoloDataset& dataset, const std::string& source, Side side,
                bool confidence_first, bool measure, size_t threads) {
  std::vector<const std::pair<const std::string, YoloEntry>*> entries;
  std::vector<YoloFileReader> readers;
  for (const auto& entry : dataset.entries) {
    entries.push_back(&entry);
    readers.emplace_back(dataset.classes, side, confidence_first);
  }
  parallel_for(entries.size(), threads, [&](size_t i, size_t) {
    const YoloEntry& entry = entries[i]->second;
    ImageInfo& image = readers[i].table.list_image(entries[i]->first);
    image.file_name = entry.image.filename();
    if (measure && !entry.image.empty()) {
      const ImageSize size = read_image_size(entry.image);
      image.width = size.width;
      image.height = size.height;
    }
    if (!entry.labels.empty()) readers[i].read(entry.labels);
  });

  Table table{.source = source, .row_noun = "object", .named_by_file = true};
  size_t outside = 0;
  size_t outside_shifted = 0;
  size_t shapeless = 0;
  for (YoloFileReader& reader : readers) {
    shapeless += reader.shapeless;
    append_rows(table, std::move(reader.table));
    outside += reader.outside;
    outside_shifted += reader.outside_shifted;
  }
  if (shapeless > 0) {
    table.warnings.push_back(
        str("{}: there is a class and a confidence but no shape in {}, as for an empty mask. Those "
            "are not scored.",
            source, counted(shapeless, "row")));
  }
  warn_about_poses(table);
  if (!confidence_first && outside * 4 > table.size() && outside_shifted * 4 < outside) {
    table.warnings.push_back(
        str("{}: {} of {} reach outside their image, but few would if the confidence came before "
            "the box. If it does, pass --confidence-first.",
            source, outside, counted(table.size(), "box", "boxes")));
  }
  return table;
}

void scale_to_pixels(Table& table) {
  for (size_t row = 0; row < table.size(); ++row) {
    const ImageInfo& image = table.images[table.image[row]];
    const auto scale = [&](std::span<double> values, size_t step) {
      for (size_t i = 0; i < values.size(); i += step) {
        values[i] *= image.width;
        values[i + 1] *= image.height;
      }
    };
    scale(table.box[row], 2);
    if (!table.pose(row).empty()) {
      const std::span<double> pose = table.arena.copy(table.pose(row));
      scale(pose, 3);
      table.keypoints[row] = pose;
    }
    if (table.has_mask(row)) {
      const std::span<double> packed = table.arena.copy(table.mask[row].polygons());
      scale(packed.subspan(1), 2);
      table.mask[row].data = packed.data();
    }
  }
}

bool has_confidences(const YoloDataset& dataset) {
  const size_t fields = first_row_size(dataset);
  return fields > 0 && row_has_confidence(fields, dataset.classes);
}

void expect_poses(YoloDataset& dataset, size_t keypoints) {
  const size_t fields = first_row_size(dataset);
  for (const size_t numbers : {2, 3}) {
    const size_t unscored = 5 + keypoints * numbers;
    if (fields == unscored || fields == unscored + 1) {
      dataset.classes.keypoints = keypoints;
      dataset.classes.keypoint_numbers = numbers;
      return;
    }
  }
}

}  // namespace boresight::detail
