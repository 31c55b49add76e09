#include "boresight/loader/clip_reader.h"

#include <algorithm>
#include <cstring>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {

std::vector<std::unique_ptr<SampleReader>> ClipIndex::readers(
    size_t count, const std::atomic<bool>* cancelled) const {
  // Large enough for readers that work on neighbouring clips. Augmented clips share no pixels.
  const size_t span = static_cast<size_t>(options.clip_length) * options.sampling_rate;
  const size_t capacity = std::min<size_t>(span, 512) + options.clip_length + 4 * count;
  const auto cache = *options.augment ? nullptr : std::make_shared<FrameCache>(capacity);
  std::vector<std::unique_ptr<SampleReader>> all(count);
  for (auto& reader : all) reader = std::make_unique<ClipReader>(*this, cache, cancelled);
  return all;
}

ClipReader::ClipReader(const ClipIndex& index, std::shared_ptr<FrameCache> cache,
                       const std::atomic<bool>* cancelled)
    : index_(index), cache_(std::move(cache)), cancelled_(cancelled) {}

void ClipReader::open(const KeyFrame& key) {
  const ClipVideo& video = index_.videos[key.video];
  if (!open_ || &open_->video() != &video) open_.emplace(video);
  if (video.length > 0 && key.frame > video.length) {
    fail("{}: the video ends with this frame, before the key frame {}. Extract all of its frames.",
         open_->frames().name(open_->frames().size() - 1),
         show(index_.annotations.image_ids[key.image]));
  }
}

void ClipReader::decode(size_t place, uint64_t seed, ResizedFrame& out) {
  open_->frames().read(place, decoded_);
  const ImageSize size = index_.options.size;
  if (!resizer_ || decoded_.size != planned_size_ ||
      (*index_.options.augment && seed != planned_seed_)) {
    const ClipView view = draw_view(index_.options, decoded_.size, seed);
    resizer_.emplace(decoded_.size, view.crop, size, Filter::kBicubic, view.mirrored);
    planned_size_ = decoded_.size;
    planned_seed_ = seed;
    colors_ = view.colors;
  }
  out.source_size = decoded_.size;
  out.planes.resize(3 * size.area());
  resizer_->run(decoded_, [&](int y, uint8_t* row) {
    // Even an empty trip through 8-bit HSV would change the colours.
    if (colors_ != ColorShift()) shift_colors(row, size.width, colors_);
    uint8_t* const red = &out.planes[static_cast<size_t>(y) * size.width];
    split_rgb(row, size.width, red, red + size.area(), red + 2 * size.area());
  });
}

void ClipReader::write(const ResizedFrame& frame, size_t time, void* pixels) const {
  const size_t area = index_.options.size.area();
  for (size_t channel = 0; channel < 3; ++channel) {
    const uint8_t* const plane = &frame.planes[channel * area];
    const size_t at = (channel * index_.options.clip_length + time) * area;
    if (index_.options.pixel_type == PixelType::kFloat32) {
      stream_as_floats(plane, area, static_cast<float*>(pixels) + at);
    } else {
      std::memcpy(static_cast<uint8_t*>(pixels) + at, plane, area);
    }
  }
}

ClipTarget ClipReader::read(const Visit& visit, void* pixels) {
  const uint64_t seed = visit.seed;
  const ClipOptions& options = index_.options;
  const KeyFrame& key = index_.key(visit.index);
  open(key);
  const int stride = draw_stride(options, seed);
  std::vector<size_t> places;
  for (int back = options.clip_length - 1; back >= 0; --back)
    places.push_back(open_->place_of(std::max(key.frame - back * stride, 1)));

  // Oldest first, as a video decodes. Frames that another thread is busy with come last.
  std::vector<std::optional<ImageSize>> sizes(places.size());
  for (const bool wait : {false, true}) {
    std::shared_ptr<const ResizedFrame> frame;
    size_t held = SIZE_MAX;
    for (size_t time = 0; time < places.size(); ++time) {
      if (sizes[time]) continue;
      if (cancelled_ != nullptr && *cancelled_) return {};
      check_interrupt();
      if (const size_t place = places[time]; std::exchange(held, place) != place) {
        const auto fill = [&](ResizedFrame& out) { decode(place, seed, out); };
        frame =
            cache_ ? cache_->get({key.video, place}, fill, wait) : (fill(*uncached_), uncached_);
      }
      if (!frame) continue;
      sizes[time] = frame->source_size;
      write(*frame, time, pixels);
    }
  }
  const ImageSize key_size = *sizes.back();
  for (size_t time = 0; time < places.size(); ++time) {
    if (sizes[time] == key_size) continue;
    fail("{}: the frame is {} x {} pixels, but {} is {} x {}. Extract the video's frames again.",
         open_->frames().name(places[time]), sizes[time]->width, sizes[time]->height,
         open_->frames().name(places.back()), key_size.width, key_size.height);
  }
  return target_in_view(index_, key, key_size, draw_view(options, key_size, seed));
}

}  // namespace boresight::detail
