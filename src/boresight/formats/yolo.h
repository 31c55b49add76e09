// YOLO label files: a row for each object, with its class and fractions of the image's size.
//
//   class cx cy w h [confidence]              a box
//   class x1 y1 x2 y2 x3 y3 ... [confidence]  a polygon
//   class cx cy w h x y [v] ... [confidence]  a pose, where data.yaml has a kpt_shape
#pragma once

#include "boresight/formats/yolo_dataset.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

/// Image ids are stems, category ids are class indices, and all coordinates are still fractions.
/// Images get their sizes from their files, if `measure`.
[[nodiscard]] Table read_yolo(const YoloDataset& dataset, const std::string& source, Side side,
                              bool confidence_first, bool measure, size_t threads);

/// Multiplies all coordinates by each image's width and height. No image with rows may lack them.
void scale_to_pixels(Table& table);

/// Whether the first row of labels has a confidence.
[[nodiscard]] bool has_confidences(const YoloDataset& dataset);

/// Takes the labels for poses of so many points, if the first row's length fits.
void expect_poses(YoloDataset& dataset, size_t keypoints);

}  // namespace boresight::detail
