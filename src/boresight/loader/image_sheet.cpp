// A grid of an image dataset's samples, with their targets drawn.
#include <cmath>
#include <cstring>

#include "boresight/core/text.h"
#include "boresight/image/draw.h"
#include "boresight/loader/image_index.h"
#include "boresight/loader/warp.h"

namespace boresight {
namespace detail {
namespace {

std::vector<DrawnBox> drawn_target(const ImageIndex& index, const ClipTarget& target) {
  const ImageSize size = index.options.size;
  const Affine to_pixels = Affine::scaling(size.width, size.height);
  std::vector<DrawnBox> boxes;
  for (size_t i = 0; i < target.labels.size(); ++i) {
    const auto own = [&](const std::vector<float>& column) {
      const size_t length = column.size() / target.labels.size();
      const auto part = std::span(column).subspan(i * length, length);
      return std::vector<double>(part.begin(), part.end());
    };
    const Category& category = index.classes[target.labels[i]];
    const std::vector<double> xyxy = to_pixels.of(own(target.boxes_xyxy));
    DrawnBox box = {{xyxy[0], xyxy[1], xyxy[2], xyxy[3]},
                    category.name.empty() ? category.id.str() : category.name,
                    class_color(target.labels[i])};
    if (!target.masks.empty()) {
      box.mask =
          edges_from_dense({&target.masks[i * size.area()], static_cast<uint32_t>(size.height),
                            static_cast<uint32_t>(size.width), size.width, 1});
    }
    if (!target.rotated_boxes.empty()) add_outline(to_pixels.of(own(target.rotated_boxes)), box);
    std::vector<double> pose = own(target.keypoints);
    for (size_t k = 0; k < pose.size(); k += 3)
      std::ranges::copy(to_pixels(pose[k], pose[k + 1]), &pose[k]);
    add_pose_lines(pose, box);
    boxes.push_back(std::move(box));
  }
  return boxes;
}

template <typename Value>
Image drawn_sample(const ImageIndex& index, SampleReader& reader, const Visit& visit) {
  Image image(index.options.size);
  const size_t area = image.size.area();
  std::vector<Value> planes(3 * area);
  const ClipTarget target = reader.read(visit, planes.data());
  for (size_t i = 0; i < area; ++i) {
    for (size_t c = 0; c < 3; ++c)
      image.pixels[3 * i + c] = static_cast<uint8_t>(planes[c * area + i]);
  }
  draw_boxes(image, drawn_target(index, target));
  return image;
}

}  // namespace
}  // namespace detail

Image ImageDataset::sheet(size_t count, uint64_t seed, uint64_t epoch) const {
  using namespace detail;
  constexpr int kGap = 4;
  constexpr size_t kMostPixels = size_t{1} << 28;
  const ImageIndex& index = *samples_->index;
  const ImageSize cell = index.options.size;
  const size_t most = kMostPixels / cell.area();
  if (count == 0 || std::min(count, size()) > most)
    fail("count is {}; a sheet holds 1 to {} of these samples", count, most);
  const Visits visits(Sampler::training(size(), {.seed = seed}), epoch, 0, count);
  const auto total = static_cast<int>(visits.size());
  const auto columns = static_cast<int>(std::ceil(std::sqrt(total)));
  const int rows = (total + columns - 1) / columns;
  Image sheet({columns * (cell.width + kGap) - kGap, rows * (cell.height + kGap) - kGap}, 255);
  const auto readers = samples_->readers(1, nullptr);
  const auto draw =
      index.options.pixel_type == PixelType::kUint8 ? drawn_sample<uint8_t> : drawn_sample<float>;
  for (int i = 0; i < total; ++i) {
    Image image = draw(index, *readers[0], visits[i]);
    for (int y = 0; y < cell.height; ++y) {
      std::memcpy(sheet.row(i / columns * (cell.height + kGap) + y) +
                      size_t{3} * (i % columns) * (cell.width + kGap),
                  image.row(y), image.stride());
    }
  }
  return sheet;
}

}  // namespace boresight
