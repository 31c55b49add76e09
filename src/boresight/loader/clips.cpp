#include "boresight/loader/clips.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/loader/clip_index.h"
#include "boresight/loader/clip_reader.h"

namespace boresight {
namespace detail {
namespace {

constexpr int kMostClasses = 100'000;

struct Layout {
  std::string_view name;
  void (*read)(ClipIndex&);
};
constexpr Layout kLayouts[] = {
    {"ava", read_ava_layout}, {"jhmdb", read_ucf_layout}, {"ucf24", read_ucf_layout}};

const Layout& layout_named(std::string_view name) {
  std::string known;
  for (const Layout& layout : kLayouts) {
    if (layout.name == name) return layout;
    known += str("{}{}", known.empty() ? "" : ", ", layout.name);
  }
  fail("there is no clip dataset named {}. Choose from: {}", quote(name), known);
}

void check_clip_options(const ClipOptions& options) {
  const auto check = [](const char* name, double value, double least, double most) {
    if (!(value >= least && value <= most)) {
      fail("{} is {}; give a number from {} to {}", name, value, least, most);
    }
  };
  check("clip_length", options.clip_length, 1, 4096);
  check("sampling_rate", options.sampling_rate, 1, 4096);
  check("the width", options.size.width, 1, 16384);
  check("the height", options.size.height, 1, 16384);
  check("the number of classes", options.class_count, 0, kMostClasses);
  check("jitter", options.jitter, 0, 0.499);
  check("hue", options.hue, 0, 1);
  check("saturation", options.saturation, 1, 255);
  check("exposure", options.exposure, 1, 255);
}

void warn_of_empty_boxes(ClipIndex& index) {
  size_t count = 0;
  const KeyFrame* first = nullptr;
  for (const KeyFrame& key : index.keys) {
    for (const Actor& actor : key.actors) {
      if (actor.xyxy[0] < actor.xyxy[2] && actor.xyxy[1] < actor.xyxy[3]) continue;
      if (count++ == 0) first = &key;
    }
  }
  if (first == nullptr) return;
  index.warnings.push_back(
      str("{}: found {} without area, first in the frame {}. Augmentation drops those. Boxes must "
          "be x1 y1 x2 y2, not x y w h.",
          printable(index.root.native()), counted(count, "box", "boxes"), quote(first->id)));
}

}  // namespace

std::string ClipVideo::path(int frame) const {
  const auto other = other_paths.find(frame);
  if (other != other_paths.end()) return other->second;
  return str("{}{:0{}}{}", path_start, frame, digits, path_end);
}

const KeyFrame& ClipIndex::key(size_t index) const {
  if (index >= keys.size()) fail("there is no clip {} in a dataset of {}", index, keys.size());
  return keys[index];
}

int ClipIndex::class_in(const TextRows& row, size_t field) const {
  const int64_t number = row.integer(field, "the class");
  const int most = options.class_count > 0 ? options.class_count : kMostClasses;
  if (number < 1 || number > most) {
    row.refuse(str("the class is {}; classes count from 1 to {}", number, most));
  }
  return static_cast<int>(number) - 1;
}

void ClipIndex::settle_class_count(size_t usual) {
  if (options.class_count > 0) return;
  options.class_count = static_cast<int>(usual);
  for (const KeyFrame& key : keys) {
    for (const Actor& actor : key.actors) {
      for (const int c : actor.classes) options.class_count = std::max(options.class_count, c + 1);
    }
  }
}

}  // namespace detail

ClipDataset::ClipDataset(std::string_view name, const std::filesystem::path& root,
                         std::string_view split, const ClipOptions& options) {
  const detail::Layout& layout = detail::layout_named(name);
  if (split != "train" && split != "test" && split != "val") {
    detail::fail("there is no split named {}. Choose from: train, test, val", detail::quote(split));
  }
  detail::check_clip_options(options);
  // Absolute, as frames are read long after, and the working directory may have changed.
  detail::ClipIndex index = {std::string(name), std::filesystem::absolute(root / "."),
                             split == "train", options};
  index.root = index.root.parent_path();
  index.options.augment = options.augment.value_or(index.training_split);
  layout.read(index);
  detail::warn_of_empty_boxes(index);
  index_ = std::make_shared<detail::ClipIndex>(std::move(index));
}

size_t ClipDataset::size() const { return index_->keys.size(); }
size_t ClipDataset::class_count() const { return index_->options.class_count; }
bool ClipDataset::is_multi_label() const { return index_->multi_label; }
bool ClipDataset::is_training_split() const { return index_->training_split; }
const ClipOptions& ClipDataset::options() const { return index_->options; }
const std::vector<std::string>& ClipDataset::warnings() const { return index_->warnings; }
Id ClipDataset::frame_id(size_t index) const { return index_->key(index).id; }

size_t ClipDataset::clip_bytes() const {
  const size_t values = 3 * options().size.area() * options().clip_length;
  return values * (options().pixel_type == PixelType::kFloat32 ? sizeof(float) : 1);
}

ClipTarget ClipDataset::read(size_t index, uint64_t seed, void* pixels) const {
  return detail::ClipReader(*index_).read(index, seed, pixels);
}

}  // namespace boresight
