// Ground truth and detections: made from arrays or files, and read by image or as columns.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/core/scores.h"
#include "boresight/core/settings.h"

namespace boresight {

namespace detail {
struct Table;
struct SharedTable;
}  // namespace detail

/// A byte per pixel; every value but 0 is foreground. The default strides mean row-major.
struct PixelMask {
  const uint8_t* pixels = nullptr;
  uint32_t height = 0;
  uint32_t width = 0;
  ptrdiff_t row_stride = width;
  ptrdiff_t column_stride = 1;
};

/// COCO's RLE: compressed `text`, or else the `counts` themselves.
struct RleMask {
  int64_t height = 0;
  int64_t width = 0;
  std::string_view text;
  std::vector<int64_t> counts;
};

/// Rings of x, y, x, y, ... The mask is their union.
using PolygonMask = std::vector<std::vector<double>>;

using Mask = std::variant<PixelMask, RleMask, PolygonMask>;

/// A view of ids: an array of Id, or of 64-bit integers.
class Ids {
 public:
  Ids() = default;
  Ids(const Id* first, size_t count) : ids_(first, count) {}
  template <typename Array>
    requires std::convertible_to<const Array&, std::span<const Id>>
  Ids(const Array& ids) : ids_(ids) {}
  template <typename Array>
    requires std::convertible_to<const Array&, std::span<const int64_t>>
  Ids(const Array& integers) : integers_(integers) {}

  [[nodiscard]] size_t size() const { return ids_.size() + integers_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Id operator[](size_t i) const { return ids_.empty() ? Id(integers_[i]) : ids_[i]; }
  /// Empty for an array of Id.
  [[nodiscard]] std::span<const int64_t> integers() const { return integers_; }

 private:
  std::span<const Id> ids_;
  std::span<const int64_t> integers_;
};

/// One image's N objects or detections, in pixels. Leave empty what you do not have.
/// The values are copied by the call that takes them.
struct Instances {
  std::span<const double> boxes_xyxy;  ///< N x 4. Give boxes in one of these two forms.
  std::span<const double> boxes_xywh;
  std::span<const double> scores;  ///< Detections only.
  Ids category_ids;
  std::span<const Mask> masks;
  std::span<const double> keypoints;  ///< N x K x 3: x, y and visibility.
  std::span<const double> areas;      ///< Ground truth only. By default the mask's, else the box's.
  std::span<const uint8_t> crowd;     ///< Ground truth only.
  std::span<const uint8_t> ignore;    ///< Ground truth only: COCO's `ignore`, VOC's `difficult`.
  /// Tubes: the boxes of one video, category and track id are one tube. Negative for no track.
  std::span<const int64_t> track_ids;
  /// WIDER FACE's ground truth: 0 counts from easy on, 1 from medium on, 2 only in hard, 3 never.
  std::span<const int64_t> difficulty;
  /// A 3D pose, J x 3, in place of all else but `ignore`. Each pose is an image of its own.
  std::span<const double> joints;
  /// N x 8: x and y of four corners, in order around the shape. Or N x 5: the centre, the width,
  /// the height, and the angle in radians from the x axis towards the y axis.
  std::span<const double> rotated_boxes;
};

struct LabelledImage {
  Id id;
  uint32_t width = 0;  ///< Needed for polygons. Elsewhere it lets us check the input.
  uint32_t height = 0;
  std::string file_name;
  std::vector<Id> neg_category_ids;             ///< LVIS: checked, and not in the image.
  std::vector<Id> not_exhaustive_category_ids;  ///< LVIS: not every instance is labelled.
  std::string video;                            ///< Empty unless the image is a frame.
  double frame = 0;                             ///< Its number in the video, or for AVA its second.
  std::optional<double> crowd_index;            ///< CrowdPose's crowdIndex.
  std::optional<double> time;                   ///< Of a frame of a video file, in seconds.
};

struct Category {
  Id id;
  std::string name;
  std::string frequency;  ///< LVIS: "r", "c" or "f".
};

/// Objects or detections as columns, in the order in which they were added or read.
///
/// It keeps its values alive, and later additions do not show in it. An Array is a view of the
/// stored values where those are in one piece and in that form, and otherwise a copy. A column that
/// the annotations lack is empty, and so is the shape of its Array.
class Rows {
 public:
  [[nodiscard]] size_t size() const { return rows_.size(); }

  [[nodiscard]] std::vector<Id> image_ids() const;
  /// The empty text for a detection without a category.
  [[nodiscard]] std::vector<Id> category_ids() const;
  /// N x 4. A row that was given no box has the bounds of its other shape.
  [[nodiscard]] Array boxes_xyxy() const;
  [[nodiscard]] Array boxes_xywh() const;
  [[nodiscard]] Array scores() const;
  /// As given; or else the mask's or the rotated box's; or else the box's.
  [[nodiscard]] Array areas() const;
  /// RLE or polygons, as given; pixels have become RLE. A row without a mask has no polygons.
  /// RLE text is valid while this object lives.
  [[nodiscard]] std::vector<Mask> masks() const;
  /// A row's mask as height x width bytes, 0 or 1, in row-major order, with its height and width.
  /// Throws InvalidInput if it has none, or if it is polygons in an image of unknown size.
  [[nodiscard]] std::vector<uint8_t> mask_pixels(size_t row, uint32_t& height,
                                                 uint32_t& width) const;
  /// N x K x 3: keypoints, or a 3D pose's joints. Rows with fewer points are padded with zeros.
  [[nodiscard]] Array keypoints() const;
  /// N x 4 x 2: corners. A row without a rotated box has zeros.
  [[nodiscard]] Array rotated_boxes() const;
  /// -1 for no track.
  [[nodiscard]] std::vector<int64_t> track_ids() const;
  [[nodiscard]] std::vector<uint8_t> crowd() const;
  [[nodiscard]] std::vector<uint8_t> ignore() const;
  [[nodiscard]] std::vector<int64_t> difficulty() const;

 private:
  friend class Annotations;
  friend struct detail::SharedTable;
  std::shared_ptr<const detail::SharedTable> shared_;
  std::vector<uint32_t> rows_;
};

/// Which rows to keep. What is not set keeps all.
struct Selection {
  std::optional<std::vector<Id>> image_ids;     ///< The other images are no longer listed,
  std::optional<std::vector<Id>> category_ids;  ///< and nor are the other categories.
  std::optional<double> min_score;              ///< A score equal to it is kept.
};

/// What GroundTruth and Detections have in common.
///
/// A copy is cheap, and independent of the original: the two may be used on separate threads. One
/// object may be read on many threads, while none adds to it.
class Annotations {
 public:
  /// The number of objects or detections.
  [[nodiscard]] size_t size() const;

  /// In the order in which they came, those without rows included.
  [[nodiscard]] std::vector<LabelledImage> images() const;
  [[nodiscard]] bool contains(const Id& image_id) const;
  /// In order of id. A name is empty where it is unknown.
  [[nodiscard]] std::vector<Category> categories() const;

  [[nodiscard]] Rows rows() const;
  /// One image's rows. Throws InvalidInput for an image that is not listed.
  [[nodiscard]] Rows operator[](const Id& image_id) const;

  /// What was wrong with the files that it was read from, and what was decided in reading them.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  [[nodiscard]] const std::vector<std::string>& notes() const;

 protected:
  explicit Annotations(const char* source);
  [[nodiscard]] detail::Table selected(const Selection& selection, bool is_truth) const;

 private:
  friend struct detail::Table;
  std::shared_ptr<detail::SharedTable> shared_;
};

/// The objects in a set of images. Its methods throw InvalidInput, and then change nothing.
class GroundTruth : public Annotations {
 public:
  /// Without `categories`, they are those that the objects have.
  explicit GroundTruth(const std::vector<Category>& categories = {});

  /// Any ground truth that an Evaluator reads, with all of its shapes. `settings` are the
  /// Evaluator's, such as {{"split", "train"}} or {{"protocol", "ava"}}.
  [[nodiscard]] static GroundTruth read(const std::filesystem::path& path,
                                        const Settings& settings = {}, int threads = 0);
  /// Writes COCO JSON with every column, whole or not at all. Throws FileError.
  void save(const std::filesystem::path& path) const;

  /// Once for each image, those without objects included.
  void add(const LabelledImage& image, const Instances& objects = {});

  /// Throws for an id that is not listed.
  [[nodiscard]] GroundTruth select(const Selection& selection) const;

 private:
  bool categories_given_ = false;
};

/// What a model found. An image added with nothing in it differs from one that was never added.
class Detections : public Annotations {
 public:
  Detections();

  /// Any results that an Evaluator reads, with all of their shapes and the file's own ids. An
  /// Evaluator scores them as it would the file.
  [[nodiscard]] static Detections read(const std::filesystem::path& path,
                                       const Settings& settings = {}, int threads = 0);
  /// Likewise, but with the ids, class names and pixels of `truth`, and listing all of its images.
  [[nodiscard]] static Detections read(const std::filesystem::path& path, const GroundTruth& truth,
                                       const Settings& settings = {}, int threads = 0);
  /// Writes COCO results JSON with every column, whole or not at all. Throws FileError.
  void save(const std::filesystem::path& path) const;

  /// Adding an image again appends to it. Throws InvalidInput, and then changes nothing.
  void add(const Id& image_id, const Instances& found = {});

  /// An id that is not listed selects nothing, for a results file lists only what was found. Throws
  /// InvalidInput for a text where all ids are numbers, and the reverse.
  [[nodiscard]] Detections select(const Selection& selection) const;
};

}  // namespace boresight
