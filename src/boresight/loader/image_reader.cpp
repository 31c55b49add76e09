// From an image dataset's files to a sample's pixels, a row at a time.
#include <algorithm>
#include <cstring>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/resize.h"
#include "boresight/loader/image_layout.h"
#include "boresight/loader/image_targets.h"
#include "boresight/loader/recent_cache.h"

namespace boresight::detail {
namespace {

// A decoded picture, shrunk if it is larger than it would be in the input.
struct HeldPicture {
  View view;
  Image image;

  [[nodiscard]] ImageSize size() const { return {view.source.width, view.source.height}; }
};
using PictureCache = RecentCache<size_t, HeldPicture>;

struct PlacedPicture {
  std::shared_ptr<const HeldPicture> picture;
  Affine from_input;  // To the pixels that are held.
};

// The images that may join a sample, in a seeded order: its companions, and then any.
class CompanionQueue {
 public:
  CompanionQueue(const Visit& visit, size_t samples)
      : random_({visit.seed, 3}), waiting_(visit.companions), samples_(samples) {
    // The sampler may be that of a larger dataset, of which this one is a part.
    std::erase_if(waiting_, [&](size_t sample) { return sample >= samples; });
    random_.shuffle(waiting_);
  }

  size_t next() { return taken_ < waiting_.size() ? waiting_[taken_++] : random_.below(samples_); }

 private:
  Random random_;
  std::vector<size_t> waiting_;
  size_t samples_;
  size_t taken_ = 0;
};

class ImageReader final : public SampleReader {
 public:
  ImageReader(const ImageSamples& samples, std::shared_ptr<PictureCache> cache)
      : samples_(samples),
        index_(*samples.index),
        input_(index_.options.size),
        cache_(std::move(cache)) {
    for (std::vector<uint8_t>& row : rows_) row.resize(4 * padded_row_length(input_.width));
    piece_ = rows_[0];
    if (index_.options.pixel_type == PixelType::kFloat32) planes_.resize(3 * input_.area());
  }

  ClipTarget read(const Visit& visit, void* pixels) override {
    check_interrupt();
    uint8_t* const planes = planes_.empty() ? static_cast<uint8_t*>(pixels) : planes_.data();
    ClipTarget target =
        *index_.options.augment ? read_augmented(visit, planes) : read_fitted(visit.index, planes);
    if (!planes_.empty()) stream_as_floats(planes, planes_.size(), static_cast<float*>(pixels));
    return target;
  }

 private:
  void decode(size_t sample, HeldPicture& out) const {
    const ImageFile& file = index_.file(sample);
    if (!file.found) {
      fail("{}: there is no such picture, for the image {}; add it, or correct `image_dir`",
           printable(file.path.native()), show(file.id));
    }
    decode_into(read_file(file.path), file.path.native(), out.image);
    if (file.annotated.area() > 0)
      require_annotated_size(file.path, out.image.size, file.annotated);
    out.view = index_.view_of(out.image.size);
  }

  void split_row(const uint8_t* row, int width, uint8_t* red) const {
    split_rgb(row, width, red, red + input_.area(), red + 2 * input_.area());
  }

  ClipTarget read_fitted(size_t sample, uint8_t* planes) {
    decode(sample, *uncached_);
    const View& view = uncached_->view;
    const PixelRect& placed = view.placed;
    std::memset(planes, index_.options.pad, 3 * input_.area());
    Resizer(uncached_->size(), view.source, {placed.width, placed.height}, Filter::kBilinear)
        .run(uncached_->image, [&](int y, const uint8_t* row) {
          split_row(row, placed.width,
                    planes + static_cast<size_t>(placed.top + y) * input_.width + placed.left);
        });
    TargetBuilder target(index_, 0);
    target.add(sample, uncached_->size(), placement_of(view));
    return std::move(target).finish(sample, uncached_->size());
  }

  std::shared_ptr<const HeldPicture> hold(size_t sample, bool will_be_shared) {
    const auto fill = [&](HeldPicture& out) {
      decode(sample, out);
      const ImageSize kept = {std::max(2, std::min(out.image.size.width, out.view.placed.width)),
                              std::max(2, std::min(out.image.size.height, out.view.placed.height))};
      if (kept != out.image.size) out.image = resize(out.image, kept, Filter::kBilinear);
    };
    if (will_be_shared) return cache_->get(sample, fill);
    fill(*uncached_);
    return uncached_;
  }

  // A damaged picture is reported in its own turn. As a companion, it gives way to the next.
  size_t readable_companion(CompanionQueue& queue, size_t own) {
    for (size_t attempt = 0; attempt < Visits::kCompanions; ++attempt) {
      const size_t sample = queue.next();
      try {
        hold(sample, true);
        return sample;
      } catch (const InvalidInput&) {
        continue;
      } catch (const FileError&) {
        continue;
      }
    }
    return own;
  }

  void paint_row(std::span<const PlacedPicture> tiles, const ColorShift& colors, int y,
                 uint8_t* row) {
    std::memset(row, index_.options.pad, size_t{4} * input_.width);
    for (const auto& [picture, from_input] : tiles) {
      const auto [first, end] = covered_span(from_input, picture->image.size, y, input_.width);
      const auto count = static_cast<size_t>(end - first);
      warp_row(picture->image, from_input(first + 0.5, y + 0.5), {from_input.xx, from_input.yx},
               count, piece_.data());
      // Even an empty trip through 8-bit HSV would change the colours.
      if (colors != ColorShift()) shift_colors(piece_.data(), count, colors);
      std::memcpy(row + size_t{4} * first, piece_.data(), 4 * count);
    }
  }

  void blend_rows(int second_weight) {
    const auto weight = static_cast<uint16_t>(second_weight);
    std::ranges::transform(rows_[0], rows_[1], rows_[0].begin(), [weight](uint8_t a, uint8_t b) {
      return static_cast<uint8_t>((a * (256 - weight) + b * weight + 128) >> 8);
    });
  }

  ClipTarget read_augmented(const Visit& visit, uint8_t* planes) {
    ImageAugmentation options = std::prev(samples_.schedule.upper_bound(visit.epoch))->second;
    if (!index_.can_mirror) options.mirror = 0;
    const auto [layers, second_weight] = draw_layout(options, input_, visit.seed);
    const std::shared_ptr<const HeldPicture> own =
        hold(visit.index, options.mosaic > 0 || options.mixup > 0);
    CompanionQueue companions(visit, samples_.size());
    TargetBuilder target(index_, options.min_visible);
    std::array<std::vector<PlacedPicture>, 2> tiles;
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      for (int tile = 0; tile < layer.tiles(); ++tile) {
        const bool is_own = i == 0 && tile == 0;
        const size_t sample = is_own ? visit.index : readable_companion(companions, visit.index);
        const auto picture = is_own ? own : hold(sample, true);
        const Affine placement = layer.placement((layer.own_tile + tile) % 4, picture->view);
        target.add(sample, picture->size(), placement);
        const Affine shrinking =
            Affine::scaling(1.0 * picture->image.size.width / picture->size().width,
                            1.0 * picture->image.size.height / picture->size().height);
        tiles[i].push_back({picture, shrinking * placement.inverse()});
      }
    }
    for (int y = 0; y < input_.height; ++y) {
      for (size_t i = 0; i < layers.size(); ++i)
        paint_row(tiles[i], layers[i].colors, y, rows_[i].data());
      if (layers.size() > 1) blend_rows(second_weight);
      split_row(rows_[0].data(), input_.width, planes + static_cast<size_t>(y) * input_.width);
    }
    return std::move(target).finish(visit.index, own->size());
  }

  const ImageSamples& samples_;
  const ImageIndex& index_;
  ImageSize input_;
  std::shared_ptr<PictureCache> cache_;
  std::shared_ptr<HeldPicture> uncached_ = std::make_shared<HeldPicture>();
  std::array<std::vector<uint8_t>, 2> rows_;  // A wide row of each layer,
  std::vector<uint8_t> piece_;                // and one tile's part of it.
  std::vector<uint8_t> planes_;               // The sample, before it becomes floats.
};

}  // namespace

std::vector<std::unique_ptr<SampleReader>> ImageSamples::readers(
    size_t count, const std::atomic<bool>* /*cancelled*/) const {
  // Companions reach back 96 positions, and their use keeps older pictures in the cache as well.
  const auto cache = std::make_shared<PictureCache>(160 + 2 * count);
  std::vector<std::unique_ptr<SampleReader>> all(count);
  for (auto& reader : all) reader = std::make_unique<ImageReader>(*this, cache);
  return all;
}

}  // namespace boresight::detail
