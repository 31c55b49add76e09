// An image's objects, moved as its pixels are.
#pragma once

#include "boresight/loader/image_index.h"
#include "boresight/loader/warp.h"

namespace boresight::detail {

/// Builds one sample's target from the images that it shows.
class TargetBuilder {
 public:
  /// Objects that have less than `min_visible` in view are left out.
  TargetBuilder(const ImageIndex& index, double min_visible)
      : index_(index), input_(index.options.size), min_visible_(min_visible) {}

  /// `placement` takes the pixels of the sample's image, which has `size`, to those of the input.
  void add(size_t sample, ImageSize size, const Affine& placement);

  [[nodiscard]] ClipTarget finish(size_t sample, ImageSize size) &&;

 private:
  [[nodiscard]] EdgeView mask_of(uint32_t row, ImageSize size);
  [[nodiscard]] std::vector<std::vector<double>> outline_of(uint32_t row, ImageSize size);
  void add_object(uint32_t row, ImageSize size, const Affine& placement);
  void add_pose(uint32_t row, ImageSize size, const Affine& placement);
  void add_fractions(std::span<const double> points, std::vector<float>& out) const;

  const ImageIndex& index_;
  ImageSize input_;
  double min_visible_;
  ClipTarget target_;
  std::vector<Edges> masks_;
  MaskCodec codec_;
};

}  // namespace boresight::detail
