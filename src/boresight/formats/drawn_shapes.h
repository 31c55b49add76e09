// From the shapes that people draw in an annotation tool to objects. LabelMe and CVAT share this.
#pragma once

#include <map>

#include "boresight/formats/omissions.h"
#include "boresight/geometry/outline.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

inline constexpr size_t kMaxDrawnKeypoints = 1000;

struct DrawnPoint {
  std::string name;
  double x, y, visibility;
};

/// One shape as it is being read. It has one of `box`, `ring`, `pixels` and `points`.
struct DrawnShape {
  std::string place;          ///< For messages: "a.json: shape 3".
  std::string label;          ///< Empty for points that belong to whatever else is in their group.
  std::string group;          ///< Empty for none.
  std::string unusable_kind;  ///< If it has none of the four: what it is, such as "polyline".
  std::optional<Corners> box;
  Ring ring;
  std::optional<Edges> pixels;
  std::vector<DrawnPoint> points;
  uint64_t track = 0;
  uint32_t line = 0;
};

/// A polygon that keeps within a quarter of a pixel of an upright ellipse.
[[nodiscard]] Ring ellipse_ring(double x, double y, double radius_x, double radius_y);

/// `ring`, turned clockwise about a point.
[[nodiscard]] Ring turned_ring(Ring ring, double x, double y, double degrees);

/// The mask, in its image, of a patch whose top left pixel lies at (`left`, `top`).
[[nodiscard]] Edges placed_patch(const DenseMask& patch, int64_t left, int64_t top,
                                 const ImageInfo& image);

/// Builds ground truth whose category ids are the labels.
///
/// In one image, the shapes with the same label and group are one object: the union of their
/// outlines, with the box and the keypoints among them. But several boxes, or several skeletons,
/// stay apart.
class DrawnObjects {
 public:
  explicit DrawnObjects(std::string source);

  /// Lists a class, and gives the order of its keypoints. Those of any other class are sorted by
  /// name, numbers by their value.
  void declare(const std::string& label, std::vector<std::string> keypoint_names = {});
  void add_image(const Id& id, ImageInfo info, std::span<const DrawnShape> shapes);
  [[nodiscard]] Table finish() &&;

 private:
  using Parts = std::vector<const DrawnShape*>;

  [[nodiscard]] std::vector<Parts> objects_among(std::span<const DrawnShape> shapes);
  void add_object(uint32_t image, const Parts& parts);
  [[nodiscard]] StoredMask mask_of(const Parts& parts, const ImageInfo& image);
  void store_poses();
  void pass_over(const DrawnShape& shape, const std::string& kind);

  Table table_;
  Omissions omissions_;
  MaskCodec codec_;
  std::map<size_t, std::vector<DrawnPoint>> points_;  // By row.
  size_t joined_ = 0;
};

}  // namespace boresight::detail
