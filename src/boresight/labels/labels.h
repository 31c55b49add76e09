// Ground truth and detections from arrays, image by image.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "boresight/core/id.h"

namespace boresight {

namespace detail {
struct Table;
}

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
};

struct LabelledImage {
  Id id;
  uint32_t width = 0;  ///< Needed for polygons. Elsewhere it lets us check the input.
  uint32_t height = 0;
  std::string file_name;
  std::vector<Id> neg_category_ids;             ///< LVIS: checked, and not in the image.
  std::vector<Id> not_exhaustive_category_ids;  ///< LVIS: not every instance is labelled.
};

struct Category {
  Id id;
  std::string name;
  std::string frequency;  ///< LVIS: "r", "c" or "f".
};

/// The objects in a set of images. Its methods throw InvalidInput, and then change nothing.
class GroundTruth {
 public:
  /// Without `categories`, they are those that the objects have.
  explicit GroundTruth(const std::vector<Category>& categories = {});

  /// Once for each image, those without objects included.
  void add(const LabelledImage& image, const Instances& objects = {});

  /// The number of objects.
  [[nodiscard]] size_t size() const;

 private:
  friend struct detail::Table;
  std::shared_ptr<detail::Table> table_;
  bool categories_given_ = false;
};

/// What a model found. An image added with nothing in it differs from one that was never added.
class Detections {
 public:
  Detections();

  /// Adding an image again appends to it. Throws InvalidInput, and then changes nothing.
  void add(const Id& image_id, const Instances& found = {});

  /// The number of detections.
  [[nodiscard]] size_t size() const;

 private:
  friend struct detail::Table;
  std::shared_ptr<detail::Table> table_;
};

}  // namespace boresight
