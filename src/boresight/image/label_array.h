// Label maps from the caller's arrays, for the protocols semantic, surface and panoptic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "boresight/core/id.h"

namespace boresight {

/// A view of a 2D or 3D array with a label for each pixel or voxel. Labels are whole numbers that
/// fit 32 bits, in an array of any integer type, of bool, of float or of double.
struct LabelArray {
  LabelArray() = default;
  template <typename T>
    requires std::is_arithmetic_v<T>
  LabelArray(const T* values, std::vector<size_t> sides)
      : data(values),
        kind(std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u')),
        item_size(sizeof(T)),
        shape(std::move(sides)) {}

  const void* data = nullptr;
  char kind = 'u';       ///< 'i' for signed, 'u' for unsigned or 'f' for floating point.
  size_t item_size = 1;  ///< In bytes.
  std::vector<size_t> shape;
  std::vector<ptrdiff_t> strides;  ///< In elements. Empty for row-major order without gaps.
};

/// One id of a panoptic map.
struct Segment {
  int64_t id = 0;  ///< From 1 up, for 0 is void.
  Id category_id;
  bool crowd = false;          ///< Only in the truth.
  std::optional<double> area;  ///< Only in the truth. If given, it must be the count of its pixels.
};

/// One image or volume to score.
struct LabelMaps {
  LabelArray prediction;
  LabelArray truth;               ///< Leave it empty if the evaluator has files of ground truth.
  std::vector<double> spacing;    ///< surface: a voxel's size along each axis.
  std::vector<Segment> segments;  ///< panoptic: the prediction's.
  std::vector<Segment> truth_segments;  ///< panoptic: those of `truth`.
};

}  // namespace boresight
