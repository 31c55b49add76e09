// An image dataset once it is opened: its pictures, classes and objects.
#pragma once

#include <map>

#include "boresight/dataset/image_files.h"
#include "boresight/image/view.h"
#include "boresight/loader/dataset.h"
#include "boresight/loader/images.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {

struct ImageIndex {
  /// Throws as ImageDataset's constructor.
  ImageIndex(const GroundTruth& given_truth, ImageOptions given_options);

  GroundTruth truth;
  Table table;  ///< A copy of `truth` in which every row has a box.
  ImageOptions options;
  Fitting fitting;
  ShapeColumn shape = ShapeColumn::kBox;
  size_t keypoints = 0;  ///< In each pose of a target.
  bool can_mirror = true;

  std::vector<ImageFile> files;  ///< One for each sample,
  RowGroups rows;                ///< and the rows that become its targets.
  std::vector<Category> classes;
  std::vector<uint32_t> label_of;  ///< For each of the table's categories, or kNone.
  std::vector<std::string> warnings;

  /// Throws InvalidInput if there is no such sample.
  [[nodiscard]] const ImageFile& file(size_t sample) const;
  /// How `predict` would show an image of this size to the network.
  [[nodiscard]] View view_of(ImageSize image) const {
    return fitted_view(fitting, {0, 0, image.width, image.height}, image);
  }
};

/// Throws InvalidInput for a value that is out of its range.
void check_augmentation(const ImageAugmentation& augmentation);

/// An index with an augmentation for each epoch.
class ImageSamples final : public Dataset {
 public:
  std::shared_ptr<const ImageIndex> index;
  std::map<uint64_t, ImageAugmentation> schedule;  ///< By first epoch, from 0.

  [[nodiscard]] static const std::shared_ptr<const ImageSamples>& of(const ImageDataset& images) {
    return images.samples_;
  }

  [[nodiscard]] size_t size() const override { return index->files.size(); }
  [[nodiscard]] Traits traits() const override;
  [[nodiscard]] Id id(size_t sample) const override { return index->file(sample).id; }
  [[nodiscard]] std::vector<std::unique_ptr<SampleReader>> readers(
      size_t count, const std::atomic<bool>* cancelled) const override;
};

}  // namespace boresight::detail
