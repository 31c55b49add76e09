// Datasets of images for training and evaluating detectors, from any ground truth.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "boresight/labels/labels.h"
#include "boresight/loader/target.h"

namespace boresight {

namespace detail {
class ImageSamples;
}

/// What is drawn anew for each sample.
struct ImageAugmentation {
  double mosaic = 0;         ///< The probability that four images meet at a corner.
  double mixup = 0;          ///< The probability that a second sample is blended in.
  double scale = 0.5;        ///< The size changes by a factor within 1 ± this. Below 1.
  double shift = 0.1;        ///< The largest move, as a share of the input's side.
  double rotation = 0;       ///< The largest turn either way, in degrees.
  double mirror = 0.5;       ///< The probability that left and right change places.
  double hue = 0.015;        ///< The largest shift, in turns.
  double saturation = 1.5;   ///< The largest factor, up or down.
  double exposure = 1.5;     ///< Likewise.
  double min_visible = 0.1;  ///< An object is left out if less than this share of it is in view.
};

struct ImageOptions {
  ImageSize size = {640, 640};
  PixelType pixel_type = PixelType::kFloat32;  ///< The values are 0 to 255 either way.
  /// As a Detector's setting: "centered", "letterbox" (top left) or "stretch".
  std::string fit = "centered";
  int pad = 114;  ///< The grey around the image.
  /// What targets hold beside boxes: "bbox" for nothing more, "segm", "keypoints" or "obb".
  std::string shapes = "bbox";
  /// Each keypoint's partner in a mirror image. By default data.yaml's, or from the points' names.
  std::vector<size_t> flip_idx;
  std::filesystem::path image_dir;           ///< Looked for, if empty.
  std::optional<std::vector<Id>> image_ids;  ///< Keeps only these images.

  /// Whether `augmentation` applies. By default it does on a training split alone.
  std::optional<bool> augment;
  ImageAugmentation augmentation;
};

/// A sample is RGB as [3, H, W], with a ClipTarget whose `frame_id` is the image's id. Crowds are
/// not among the targets. Immutable, so thread-safe and cheap to copy.
class ImageDataset {
 public:
  /// Throws InvalidInput for a bad option, for an object that lacks the `shapes`, or if no picture
  /// is found.
  explicit ImageDataset(const GroundTruth& truth, const ImageOptions& options = {});

  /// From whatever GroundTruth::read takes, with its `settings`. The default "split" is "train".
  [[nodiscard]] static ImageDataset open(const std::filesystem::path& path, Settings settings = {},
                                         ImageOptions options = {});

  /// A copy that uses `augmentation` in `from_epoch` and all later epochs.
  [[nodiscard]] ImageDataset changed(const ImageAugmentation& augmentation,
                                     uint64_t from_epoch = 0) const;

  [[nodiscard]] size_t size() const;
  [[nodiscard]] Id image_id(size_t index) const;
  /// Label i stands for the category at place i. They are in order of id.
  [[nodiscard]] const std::vector<Category>& classes() const;
  /// For the Evaluator.
  [[nodiscard]] const GroundTruth& ground_truth() const;
  /// As given, with `augment` and `flip_idx` filled in.
  [[nodiscard]] const ImageOptions& options() const;
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// Decodes a sample into `pixels`. Its augmentation depends only on `seed` and `epoch`.
  /// Throws FileError or InvalidInput, naming the file, for a missing or damaged picture.
  ClipTarget read(size_t index, uint64_t seed, void* pixels, uint64_t epoch = 0) const;

  /// The way back: detections in the image's pixels, with the dataset's category ids. `found` has
  /// the targets' form: fractions of the input, labels as its `category_ids`, and masks of any one
  /// size that cover the input. Throws InvalidInput if the dataset is augmented.
  [[nodiscard]] Detections prediction(const Id& image_id, ImageSize image_size,
                                      const Instances& found) const;

  /// A grid of `count` samples with their targets drawn, or of all if there are fewer.
  [[nodiscard]] Image sheet(size_t count = 16, uint64_t seed = 0, uint64_t epoch = 0) const;

 private:
  friend class detail::ImageSamples;
  std::shared_ptr<const detail::ImageSamples> samples_;
};

}  // namespace boresight
