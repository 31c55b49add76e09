#include "boresight/loader/image_index.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/text.h"
#include "boresight/dataset/mirrored_keypoints.h"
#include "boresight/labels/complete.h"
#include "boresight/loader/warp.h"

namespace boresight::detail {
namespace {

void require_option_within(const char* name, double value, double least, double most) {
  if (!(value >= least && value <= most))
    fail("{} is {}; give a number from {} to {}", name, value, least, most);
}

// The place of `given` among `choices`.
size_t option_among(const char* name, const std::string& given,
                    const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, given);
  if (found == choices.end())
    fail("{} is {}. Choose from: {}", name, quote(given), joined(choices));
  return found - choices.begin();
}

GroundTruth chosen_images(const GroundTruth& given, const ImageOptions& options) {
  if (!options.image_ids) return given;
  GroundTruth chosen = given.select({options.image_ids});
  Table::for_writing(chosen).origin = Table::of(given).origin;
  return chosen;
}

// Those that are listed, or all if none is.
std::vector<uint32_t> listed_among(const auto& infos) {
  const bool any = std::ranges::any_of(infos, [](const auto& info) { return info.listed; });
  std::vector<uint32_t> listed;
  for (uint32_t i = 0; i < infos.size(); ++i) {
    if (infos[i].listed || !any) listed.push_back(i);
  }
  return listed;
}

void choose_image_classes(ImageIndex& index) {
  const Table& table = index.table;
  std::vector<uint32_t> kept = listed_among(table.categories);
  // YOLO's indices must stay the labels, whichever classes a split happens to have.
  if (!table.named_by_file) {
    std::erase_if(kept, [empty = table.empty_namesakes()](uint32_t i) { return empty[i]; });
  }
  std::ranges::sort(kept, {}, [&](uint32_t i) -> Id { return table.category_ids[i]; });
  index.label_of.assign(table.categories.size(), kNone);
  for (const uint32_t i : kept) {
    index.label_of[i] = static_cast<uint32_t>(index.classes.size());
    index.classes.push_back(
        {table.category_ids[i], table.categories[i].name, table.categories[i].group});
  }
}

void find_sample_files(ImageIndex& index, std::span<const uint32_t> images) {
  const Table& table = index.table;
  if (images.empty()) fail("{}: there are no images", table.source);
  index.files = find_pictures(table, images, index.options.image_dir);
  const auto absent = std::ranges::find(index.files, false, &ImageFile::found);
  const size_t count = std::ranges::count(index.files, false, &ImageFile::found);
  if (count == images.size() || (table.in_fractions && table.size() > 0)) {
    fail("{}: the pictures were not found, such as {}; give their folder with `image_dir`",
         table.source, printable(index.files[0].path.native()));
  }
  if (count > 0) {
    index.warnings.push_back(str(
        "{}: there is no picture for {}, such as {}. Reading one is an error, unless the Loader "
        "has `skip_damaged=True`.",
        table.source, counted(count, "image"), printable(absent->path.native())));
  }
  // They are read long after, when the working directory may have changed.
  const std::filesystem::path here = std::filesystem::current_path();
  for (ImageFile& file : index.files) file.path = here / file.path;
}

bool has_area_in_image(const Table& table, size_t row) {
  const ImageInfo& image = table.images[table.image[row]];
  const auto [x1, y1, x2, y2] = table.corners(row);
  const auto length = [](double from, double to, uint32_t side) {
    return (side > 0 ? std::min<double>(to, side) : to) - std::max(from, 0.0);
  };
  const double width = length(x1, x2, image.width);
  const double height = length(y1, y2, image.height);
  return std::min(width, height) > 0 && std::max(width, height) > 1;
}

void require_wanted_shape(const ImageIndex& index, size_t row) {
  const Table& table = index.table;
  if (index.shape == ShapeColumn::kMask && !table.has_mask(row))
    fail("{}: there is no mask; add one, or leave out `shapes=\"segm\"`", table.where(row));
  if (index.shape == ShapeColumn::kQuad && row_quad(table, row).empty()) {
    fail("{}: there is no rotated box; give its four corners, or leave out `shapes=\"obb\"`",
         table.where(row));
  }
}

void choose_target_rows(ImageIndex& index, std::span<const uint32_t> images) {
  const Table& table = index.table;
  std::vector<uint32_t> sample_of(table.images.size() + 1, kNone);  // The last is for no sample.
  for (uint32_t i = 0; i < images.size(); ++i) sample_of[images[i]] = i;
  std::vector<uint32_t> keys(table.size(), static_cast<uint32_t>(table.images.size()));
  std::vector<size_t> strays;
  std::vector<size_t> empty;
  for (size_t row = 0; row < table.size(); ++row) {
    if ((table.flags[row] & kCrowd) != 0) continue;
    if (sample_of[table.image[row]] == kNone || index.label_of[table.category[row]] == kNone) {
      strays.push_back(row);
    } else if (!has_area_in_image(table, row)) {
      empty.push_back(row);
    } else {
      require_wanted_shape(index, row);
      keys[row] = table.image[row];
    }
  }
  index.rows = RowGroups(keys, sample_of, images.size());
  const auto warn = [&](const std::vector<size_t>& rows, const char* fault) {
    if (rows.empty()) return;
    index.warnings.push_back(str("{}: {}, so it is not among the targets ({} in all).",
                                 table.where(rows[0]), fault, counted(rows.size(), "object")));
  };
  warn(strays, "its image or its category is not listed");
  warn(empty, "its box has no area inside the image, or is one pixel at most");
}

void settle_keypoints(ImageIndex& index) {
  const Table& table = index.table;
  for (const std::span<const double> pose : table.keypoints)
    index.keypoints = std::max(index.keypoints, pose.size() / 3);
  if (index.keypoints == 0)
    fail("{}: there are no keypoints; leave out `shapes=\"keypoints\"`", table.source);
  std::vector<size_t>& partners = index.options.flip_idx;
  if (!partners.empty()) check_partners(partners, index.keypoints, "`flip_idx`");
  if (!*index.options.augment) return;
  if (partners.empty()) partners = find_partners(table, index.keypoints);
  index.can_mirror = !partners.empty();
  if (index.can_mirror || index.options.augmentation.mirror == 0) return;
  index.warnings.push_back(
      str("{}: nothing says which keypoints change places in a mirror image, so no image is "
          "mirrored. Give each point's partner, from 0, as `flip_idx`.",
          table.source));
}

}  // namespace

void check_augmentation(const ImageAugmentation& augmentation) {
  require_option_within("mosaic", augmentation.mosaic, 0, 1);
  require_option_within("mixup", augmentation.mixup, 0, 1);
  require_option_within("scale", augmentation.scale, 0, 0.99);
  require_option_within("shift", augmentation.shift, 0, 1);
  require_option_within("rotation", augmentation.rotation, 0, 180);
  require_option_within("mirror", augmentation.mirror, 0, 1);
  require_option_within("hue", augmentation.hue, 0, 1);
  require_option_within("saturation", augmentation.saturation, 1, 255);
  require_option_within("exposure", augmentation.exposure, 1, 255);
  require_option_within("min_visible", augmentation.min_visible, 0, 1);
}

ImageIndex::ImageIndex(const GroundTruth& given_truth, ImageOptions given_options)
    : truth(chosen_images(given_truth, given_options)),
      table(Table::of(truth)),
      options(std::move(given_options)),
      warnings(table.warnings) {
  require_option_within("the width", options.size.width, 2, kWidestWarpedImage);
  require_option_within("the height", options.size.height, 2, kWidestWarpedImage);
  require_option_within("pad", options.pad, 0, 255);
  check_augmentation(options.augmentation);
  options.augment = options.augment.value_or(false);
  // Both lists are in the order of their enums.
  fitting = {options.size, static_cast<Fit>(option_among("fit", options.fit,
                                                         {"letterbox", "centered", "stretch"}))};
  shape = static_cast<ShapeColumn>(
      option_among("shapes", options.shapes, {"bbox", "segm", "keypoints", "obb"}));

  complete_truth(table, 1);
  const std::vector<uint32_t> images = listed_among(table.images);
  find_sample_files(*this, images);
  choose_image_classes(*this);
  choose_target_rows(*this, images);
  if (shape == ShapeColumn::kKeypoints) settle_keypoints(*this);
}

const ImageFile& ImageIndex::file(size_t sample) const {
  if (sample >= files.size()) fail("there is no image {} in a dataset of {}", sample, files.size());
  return files[sample];
}

Dataset::Traits ImageSamples::traits() const {
  const ImageOptions& options = index->options;
  return {.noun = "image",
          .shape = {3, static_cast<size_t>(options.size.height),
                    static_cast<size_t>(options.size.width)},
          .pixel_type = options.pixel_type,
          .training = *options.augment,
          .augmented = *options.augment,
          .has_masks = index->shape == ShapeColumn::kMask,
          .has_rotated_boxes = index->shape == ShapeColumn::kQuad,
          .keypoints_per_box = index->keypoints};
}

}  // namespace boresight::detail
