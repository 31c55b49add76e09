#include "boresight/quantize/calibration.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/image_files.h"
#include "boresight/infer/tensor.h"
#include "boresight/video/video.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {
namespace {

std::vector<ImageFile> calibration_files(const std::filesystem::path& source) {
  if (!is_description(source)) return list_images(source);
  std::vector<ImageFile> files = find_all_pictures(read_any_truth(source, {.split = "train"}));
  std::erase_if(files, [](const ImageFile& file) { return !file.found; });
  if (files.empty())
    fail("{}: its training pictures were not found; give their folder", printable(source.native()));
  return files;
}

// The frames that a damaged file has left calibrate as well as any.
CalibrationImages spaced_frames(const std::filesystem::path& file, size_t count) {
  const Video video(file, {.skip_unreadable = true});
  CalibrationImages chosen{.notes = video.notes()};
  count = std::min(count, video.size());
  for (size_t i = 0; i < count; ++i) {
    check_interrupt();
    chosen.images.push_back(video[(2 * i + 1) * video.size() / (2 * count)]);
  }
  Random(0).shuffle(chosen.images);  // A short search looks at the first few.
  return chosen;
}

// Of the floats in the caller's images.
struct ValueRange {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
};

[[noreturn]] void refuse_floats(const InputConfig& input, ValueRange given,
                                std::string_view where) {
  ValueRange taken;
  for (size_t channel = 0; channel < 3; ++channel) {
    taken.low = std::min(taken.low, (0 - input.mean[channel]) / input.deviation[channel]);
    taken.high = std::max(taken.high, (255 - input.mean[channel]) / input.deviation[channel]);
  }
  fail(
      "{}: the values run from {:.3g} to {:.3g}, but with its `mean` and `std` the model takes "
      "{:.3g} to {:.3g}. Floats must be normalized as the model takes them; or give uint8 RGB",
      where, given.low, given.high, taken.low, taken.high);
}

Image pixels_behind(const Tensor& floats, const InputConfig& input, const std::string& name,
                    ValueRange& range) {
  // Cubic resizing and colour jitter overshoot a little.
  constexpr float kOvershoot = 16;
  constexpr double kMostStrays = 0.01;
  Image image({static_cast<int>(floats.shape[2]), static_cast<int>(floats.shape[1])});
  const size_t area = image.size.area();
  size_t strays = 0;
  for (size_t channel = 0; channel < 3; ++channel) {
    const size_t colour = input.bgr ? 2 - channel : channel;
    for (size_t i = 0; i < area; ++i) {
      const float value = floats.values[channel * area + i];
      if (!std::isfinite(value)) fail("{}: it has the value {}", name, value);
      range = {std::min(range.low, value), std::max(range.high, value)};
      const float shade = value * input.deviation[channel] + input.mean[channel];
      strays += shade < -kOvershoot || shade > 255 + kOvershoot ? 1 : 0;
      image.pixels[3 * i + colour] = static_cast<uint8_t>(std::rint(std::clamp(shade, 0.F, 255.F)));
    }
  }
  if (strays > kMostStrays * 3 * area) refuse_floats(input, range, name);
  return image;
}

}  // namespace

CalibrationImages take_calibration_images(const NextImage& next, size_t count,
                                          const InputConfig& input) {
  CalibrationImages taken;
  ValueRange range;
  while (taken.images.size() < count) {
    check_interrupt();
    const std::optional<Tensor> given = next();
    if (!given) break;
    const std::string name = str("`calibrate`: image {}", taken.images.size() + 1);
    const std::vector<int64_t>& shape = given->shape;
    const bool is_pixels = given->type == TensorType::kUint8;
    if (shape.size() != 3 || shape[is_pixels ? 2 : 0] != 3 || std::ranges::min(shape) < 1) {
      fail("{} is {} {}; give three channels of at least one pixel", name, type_name(given->type),
           show_shape(shape));
    }
    if (is_pixels) {
      const ImageSize size{static_cast<int>(shape[1]), static_cast<int>(shape[0])};
      const auto* pixels = reinterpret_cast<const uint8_t*>(given->bytes.data());
      taken.images.emplace_back(ImageView{pixels, size, size_t{3} * size.width});
    } else {
      taken.images.push_back(pixels_behind(*given, input, name, range));
    }
  }
  if (taken.images.empty()) fail("`calibrate` gave no image; is it an iterator that is used up?");
  // Values from 0 to 1 lie within any model's range, but would fill only a sliver of a wider one.
  constexpr float kWideDeviation = 200;
  if (range.low <= range.high && range.low >= 0 && range.high <= 1 &&
      std::ranges::max(input.deviation) < kWideDeviation)
    refuse_floats(input, range, "`calibrate`");
  return taken;
}

CalibrationImages choose_calibration_images(const std::filesystem::path& source, size_t count,
                                            std::span<const std::filesystem::path> held_out) {
  if (is_video_file(source)) return spaced_frames(source, count);
  std::multimap<uintmax_t, const std::filesystem::path*> by_size;
  for (const auto& path : held_out) by_size.emplace(File(path, O_RDONLY).size(), &path);
  const auto is_held_out = [&](const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    const auto [first, last] = by_size.equal_range(bytes.size());
    return std::any_of(first, last, [&](const auto& e) { return read_file(*e.second) == bytes; });
  };

  // Neighbours by name are often frames of one scene.
  std::vector<ImageFile> files = calibration_files(source);
  Random(0).shuffle(files);
  CalibrationImages chosen;
  for (const ImageFile& file : files) {
    if (chosen.images.size() == count) break;
    check_interrupt();
    if (is_held_out(file.path)) {
      ++chosen.withheld;
    } else {
      chosen.images.push_back(read_image(file.path));
    }
  }
  if (chosen.images.empty()) {
    fail(
        "{}: every image is also among those to score, so the score would flatter the model. "
        "Calibrate on others, such as training images; they need no labels",
        printable(source.string()));
  }
  return chosen;
}

}  // namespace boresight::detail
