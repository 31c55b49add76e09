// Objects or detections as columns, a row each, in the order in which they came.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "boresight/core/memory.h"
#include "boresight/labels/id_index.h"
#include "boresight/labels/labels.h"
#include "boresight/labels/stored_mask.h"

namespace boresight::detail {

struct ImageInfo {
  /// Named in its own right, not only by a row. For detections: the model ran on it.
  bool listed = false;
  uint32_t width = 0;  ///< 0 where unknown.
  uint32_t height = 0;
  std::string file_name;
  std::vector<Id> absent_categories;   ///< LVIS: checked, and not in the image.
  std::vector<Id> partial_categories;  ///< LVIS: not every instance is labelled.
  /// Number of times the image id decreased earlier in the file. Ties between equal scores use it
  /// to keep the file's order.
  uint32_t pass = 0;
  std::string video;       ///< Empty unless the image is a frame.
  double frame = 0;        ///< Its number in the video, or for AVA its second.
  std::string picture;     ///< The path of its picture, where the dataset's layout gives one.
  std::string label_file;  ///< The file that its rows came from, where each image has its own.
  std::optional<double> crowd_index;  ///< CrowdPose's crowdIndex.
  std::optional<double> time;         ///< Of a frame of a video file, in seconds.
};

struct CategoryInfo {
  bool listed = false;
  std::string name;
  std::string group;  ///< LVIS: the frequency, "r", "c" or "f".
  std::vector<std::string> keypoint_names;
};

enum RowFlag : uint8_t {
  kCrowd = 1,
  kIgnore = 2,       ///< COCO's `ignore`, VOC's `difficult`.
  kNoKeypoints = 4,  ///< No keypoint is labelled.
  kNoBox = 8,        ///< The box was not given, and is derived by `complete_*`.
  kNoArea = 16,      ///< Likewise the area.
  kNoScore = 32,
  kNoAnnotationId = 64,
};

/// The category of a detection that has none, such as a proposal.
inline const Id kClassless = std::string();

struct Table {
  std::string source;               ///< For messages: a file's name, or "detections".
  std::string row_noun = "record";  ///< For messages: what the source calls a row.

  IdIndex image_ids;
  std::vector<ImageInfo> images;
  IdIndex category_ids;
  std::vector<CategoryInfo> categories;

  /// Boxes are kept as given, x1 y1 x2 y2 or x y w h, for converting them would round.
  bool boxes_are_corners = false;
  bool named_by_file = false;     ///< The image ids are the stems of files' names.
  bool in_fractions = false;      ///< Coordinates are fractions, for the images' sizes are unknown.
  bool numbered_by_name = false;  ///< The source had only names, so we numbered its categories.
  bool boxes_from_centres = false;   ///< The source had centres as fractions, now converted.
  bool classes_are_indices = false;  ///< The category ids count from 0, and are not yet paired.
  /// Results read without ground truth. `align_results` must give them its ids before scoring.
  bool unaligned = false;
  std::string origin;  ///< The path that it was read from, if any.

  Column<uint32_t> image;
  Column<uint32_t> category;
  Column<std::array<double, 4>> box;
  Column<uint8_t> flags;
  // Each of these is either empty or as long as the columns above.
  Column<double> score;
  Column<double> area;             ///< If empty, the boxes' areas count.
  Column<uint64_t> annotation_id;  ///< Integers as they are, other ids hashed. For warnings only.
  Column<StoredMask> mask;
  Column<std::span<const double>> keypoints;  ///< Or the joints of a 3D pose.
  Column<std::span<const double>> quad;       ///< A rotated box: x and y of four corners, or empty.
  Column<uint64_t> track;                     ///< 0 for none.
  Column<uint8_t> too_hard;  ///< A bit for each of the benchmark's subsets that leaves it out.
  Column<uint32_t> line;     ///< In the image's `label_file`, from 1.

  Arena arena;  ///< Holds what `mask`, `keypoints` and `quad` point to.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;  ///< What its reader decided or passed over, as in Scores.

  [[nodiscard]] size_t size() const { return image.size(); }
  [[nodiscard]] Box xywh(size_t row) const {
    const auto& b = box[row];
    return boxes_are_corners ? box_from({b[0], b[1], b[2], b[3]}) : Box{b[0], b[1], b[2], b[3]};
  }
  [[nodiscard]] Corners corners(size_t row) const {
    const auto& b = box[row];
    return boxes_are_corners ? Corners{b[0], b[1], b[2], b[3]}
                             : corners_of({b[0], b[1], b[2], b[3]});
  }
  void set_xywh(size_t row, const Box& value);
  [[nodiscard]] double area_of(size_t row) const {
    return area.empty() ? xywh(row).area() : area[row];
  }
  [[nodiscard]] bool has_mask(size_t row) const {
    return !mask.empty() && mask[row].form != StoredMask::kAbsent;
  }
  [[nodiscard]] std::span<const double> pose(size_t row) const {
    return keypoints.empty() ? std::span<const double>() : keypoints[row];
  }
  [[nodiscard]] std::span<const double> quad_at(size_t row) const {
    return quad.empty() ? std::span<const double>() : quad[row];
  }

  /// The index of an image or a category, which is added if it is new.
  uint32_t intern_image(const auto& id) {
    const uint32_t index = image_ids.intern(id);
    if (index == images.size()) images.emplace_back();
    return index;
  }
  uint32_t intern_category(const auto& id) {
    const uint32_t index = category_ids.intern(id);
    if (index == categories.size()) categories.emplace_back();
    return index;
  }
  ImageInfo& list_image(const Id& id);
  CategoryInfo& list_category(const Id& id);

  /// Adds a row to the four columns that every table has.
  void add_row(uint32_t image_index, uint32_t category_index, const std::array<double, 4>& values,
               uint8_t row_flags = 0) {
    image.push_back(image_index);
    category.push_back(category_index);
    box.push_back(values);
    flags.push_back(row_flags);
  }

  /// Adds `other`'s rows, images and categories. Its masks and keypoints are not copied: the caller
  /// must keep its arena alive as long as this table.
  void append(const Table& other);
  /// These give each id a new one, which several may share, or drop it and its rows.
  using Renaming = std::function<std::optional<Id>(const Id&)>;
  void rename_images(const Renaming& rename);
  void rename_categories(const Renaming& rename);
  /// Drops the rows whose `image` or `category` has been set to kNone.
  void drop_marked_rows();
  /// A table of these rows, in this order, with all of our images and categories.
  [[nodiscard]] Table gather(std::span<const uint32_t> rows) const;
  /// Moves the rows from `first` on to a new table, with copies of their shapes.
  [[nodiscard]] Table split_off(size_t first);
  /// Makes room for `rows` in each column that is in use.
  void reserve(size_t rows);
  /// Forgets the rows, images and categories, but keeps the arena and the columns' memory.
  void clear();

  /// For each category, whether a row has it.
  [[nodiscard]] std::vector<bool> categories_in_use() const;
  /// For each category, whether it has no rows and its name means another: one with rows, or else
  /// a later one. Roboflow adds an empty category 0, often with the name of a real one.
  [[nodiscard]] std::vector<bool> empty_namesakes() const;

  /// "dt.json: record 5 (image_id 1, category_id 2)", counting from 1; or "labels/a.txt: line 3".
  [[nodiscard]] std::string where(size_t row) const;

  /// Between the public classes and their tables.
  [[nodiscard]] static const Table& of(const Annotations& annotations);
  [[nodiscard]] static Table& for_writing(Annotations& annotations);
  [[nodiscard]] GroundTruth into_truth() &&;
  [[nodiscard]] Detections into_detections() &&;
};

/// Row numbers grouped by a key, in their own order within a group.
class RowGroups {
 public:
  RowGroups() = default;
  /// Row r joins group `group_of[keys[r]]`, or no group if that is kNone.
  RowGroups(std::span<const uint32_t> keys, std::span<const uint32_t> group_of, size_t groups);

  [[nodiscard]] std::span<const uint32_t> operator[](size_t group) const {
    return {rows_.data() + starts_[group], rows_.data() + starts_[group + 1]};
  }

 private:
  std::vector<uint32_t> starts_;
  Column<uint32_t> rows_;
};

}  // namespace boresight::detail
