#include "boresight/loader/images.h"

#include "boresight/core/text.h"
#include "boresight/loader/image_index.h"
#include "boresight/loader/loader.h"

namespace boresight {

ImageDataset::ImageDataset(const GroundTruth& truth, const ImageOptions& options) {
  const auto samples = std::make_shared<detail::ImageSamples>();
  samples->index = std::make_shared<detail::ImageIndex>(truth, options);
  samples->schedule[0] = options.augmentation;
  samples_ = samples;
}

ImageDataset ImageDataset::changed(const ImageAugmentation& augmentation,
                                   uint64_t from_epoch) const {
  if (!*options().augment)
    detail::fail(
        "this dataset is not augmented, so nothing would change; make it with `augment=True`");
  detail::check_augmentation(augmentation);
  const auto samples = std::make_shared<detail::ImageSamples>(*samples_);
  samples->schedule.erase(samples->schedule.lower_bound(from_epoch), samples->schedule.end());
  samples->schedule[from_epoch] = augmentation;
  ImageDataset copy = *this;
  copy.samples_ = samples;
  return copy;
}

size_t ImageDataset::size() const { return samples_->size(); }
Id ImageDataset::image_id(size_t index) const { return samples_->id(index); }
const std::vector<Category>& ImageDataset::classes() const { return samples_->index->classes; }
const GroundTruth& ImageDataset::ground_truth() const { return samples_->index->truth; }
const ImageOptions& ImageDataset::options() const { return samples_->index->options; }
const std::vector<std::string>& ImageDataset::warnings() const { return samples_->index->warnings; }

ClipTarget ImageDataset::read(size_t index, uint64_t seed, void* pixels, uint64_t epoch) const {
  return samples_->readers(1, nullptr)[0]->read({index, seed, epoch}, pixels);
}

Loader::Loader(const ImageDataset& images, Sampler sampler, LoaderOptions options)
    : Loader(detail::ImageSamples::of(images), std::move(sampler), std::move(options)) {}

}  // namespace boresight
