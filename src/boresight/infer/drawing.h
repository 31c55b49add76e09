// Drawing a model's detections on its image.
#pragma once

#include "boresight/image/image.h"
#include "boresight/infer/model_classes.h"

namespace boresight::detail {

/// The rows that reach `min_score`, with all of their shapes. They are as combine.h describes.
void draw_detections(Image& image, const Table& found, const ModelClasses& classes,
                     double min_score);

}  // namespace boresight::detail
