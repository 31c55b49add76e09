// From what a head found in each view of an image to the image's detections.
//
// They are the rows of a Table with one image, whose category ids are the model's class indices and
// whose boxes are corners. Masks, keypoints and rotated boxes go along with their rows.
#pragma once

#include "boresight/infer/head.h"
#include "boresight/infer/plan.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// The rows' boxes, scores and class indices.
[[nodiscard]] std::vector<Detection> boxes_of(const Table& rows);

/// A view's candidates after NMS, in the image's pixels.
[[nodiscard]] Table select_detections(const DetectorConfig& config, const View& view,
                                      ImageSize image, const Candidates& candidates);

/// From each view's detections to the image's, best first.
[[nodiscard]] Table combine_views(const DetectorConfig& config, const Plan& plan,
                                  std::vector<Table> found);

}  // namespace boresight::detail
