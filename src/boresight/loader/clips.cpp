#include "boresight/loader/clips.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/text.h"
#include "boresight/loader/clip_index.h"
#include "boresight/loader/clip_reader.h"
#include "boresight/loader/loader.h"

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

void check_clip_options(std::string_view dataset, const ClipOptions& options) {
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
  check("fold", options.fold, 1, 3);
  check("first_second", options.first_second.value_or(0), 0, 900);
  check("frame_rate", options.frame_rate.value_or(1), 0.1, 1000);
  if (dataset == "ava" && options.fold != 1) fail("AVA has only one split; leave `fold` out");
  if (dataset != "ava" && (options.first_second || options.frame_rate))
    fail("{} numbers its frames; leave out `first_second` and `frame_rate`", dataset);
}

void warn_of_empty_boxes(ClipIndex& index) {
  const Table& table = index.annotations;
  size_t count = 0;
  size_t first = 0;
  for (size_t row = 0; row < table.size(); ++row) {
    const Corners box = table.corners(row);
    const bool same_person = index.multi_label && row > 0 && table.box[row] == table.box[row - 1] &&
                             table.image[row] == table.image[row - 1];
    if (same_person || (box.x1 < box.x2 && box.y1 < box.y2)) continue;
    if (count++ == 0) first = row;
  }
  if (count == 0) return;
  index.warnings.push_back(
      str("{}: found {} without area, first in the frame {}. Augmentation drops those. Boxes must "
          "be x1 y1 x2 y2, not x y w h.",
          printable(index.root.native()), counted(count, "box", "boxes"),
          show(table.image_ids[table.image[first]])));
}

}  // namespace

RowGroups rows_by_image(const Table& table) {
  std::vector<uint32_t> itself(table.images.size());
  std::iota(itself.begin(), itself.end(), 0);
  return {table.image, itself, itself.size()};
}

std::vector<int> ClipIndex::last_keys() const {
  std::vector<int> last(videos.size());
  for (const KeyFrame& key : keys) last[key.video] = std::max(last[key.video], key.frame);
  return last;
}

const KeyFrame& ClipIndex::key(size_t index) const {
  if (index >= keys.size()) fail("there is no clip {} in a dataset of {}", index, keys.size());
  return keys[index];
}

Dataset::Traits ClipIndex::traits() const {
  const auto side = [](int length) { return static_cast<size_t>(length); };
  return {"clip",
          {3, side(options.clip_length), side(options.size.height), side(options.size.width)},
          options.pixel_type,
          multi_label ? side(options.class_count) : 0,
          training_split,
          *options.augment};
}

void ClipIndex::settle_class_count(size_t usual) {
  const int most = options.class_count > 0 ? options.class_count : kMostClasses;
  int highest = 0;
  for (size_t row = 0; row < annotations.size(); ++row) {
    const Id& id = annotations.category_ids[annotations.category[row]];
    if (id == kClassless) continue;
    if (id.integer() < 1 || id.integer() > most)
      fail("{}: the class is {}; classes count from 1 to {}", annotations.where(row), show(id),
           most);
    highest = std::max(highest, static_cast<int>(id.integer()));
  }
  if (options.class_count == 0) options.class_count = std::max(highest, static_cast<int>(usual));
}

}  // namespace detail

ClipDataset::ClipDataset(std::string_view name, const std::filesystem::path& root,
                         std::string_view split, const ClipOptions& options) {
  const detail::Layout& layout = detail::layout_named(name);
  if (split != "train" && split != "test" && split != "val") {
    detail::fail("there is no split named {}. Choose from: train, test, val", detail::quote(split));
  }
  detail::check_clip_options(name, options);
  const auto index = std::make_shared<detail::ClipIndex>();
  index->name = name;
  // Absolute, as frames are read long after, and the working directory may have changed.
  index->root = std::filesystem::absolute(root / ".").parent_path();
  index->training_split = split == "train";
  index->options = options;
  index->options.augment = options.augment.value_or(index->training_split);
  if (!options.videos.empty()) index->options.videos = absolute(options.videos);
  layout.read(*index);
  index->rows = detail::rows_by_image(index->annotations);
  detail::warn_of_empty_boxes(*index);
  index_ = index;
}

size_t ClipDataset::size() const { return index_->keys.size(); }
size_t ClipDataset::class_count() const { return index_->options.class_count; }
bool ClipDataset::is_multi_label() const { return index_->multi_label; }
bool ClipDataset::is_training_split() const { return index_->training_split; }
const ClipOptions& ClipDataset::options() const { return index_->options; }
const std::vector<std::string>& ClipDataset::warnings() const { return index_->warnings; }
const std::vector<std::string>& ClipDataset::notes() const { return index_->notes; }
Id ClipDataset::frame_id(size_t index) const { return index_->id(index); }

size_t ClipDataset::clip_bytes() const { return index_->traits().sample_bytes(); }

ClipTarget ClipDataset::read(size_t index, uint64_t seed, void* pixels) const {
  return detail::ClipReader(*index_, nullptr, nullptr).read({index, seed}, pixels);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): released with this signature.
Loader::Loader(ClipDataset clips, Sampler sampler, LoaderOptions options)
    : Loader(detail::ClipIndex::dataset_of(clips), std::move(sampler), std::move(options)) {}

}  // namespace boresight
