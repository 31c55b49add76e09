// The shapes that `update` keeps for `tm_to_coco` alone, and the COCO files that they become.
#pragma once

#include "boresight/compat/torchmetrics/batch.h"

namespace boresight::detail::torchmetrics {

/// A chunk (see state.h) with the columns of a prepared batch. Masks become compressed RLE.
[[nodiscard]] std::string write_shapes(const Batch& batch);

struct CocoTexts {
  std::string preds, target;
};

/// The images are numbered from 0, in the order in which they came.
[[nodiscard]] CocoTexts coco_texts(std::span<const std::string_view> shapes);

}  // namespace boresight::detail::torchmetrics
