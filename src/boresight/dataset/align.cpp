#include "boresight/dataset/align.h"

#include <algorithm>
#include <utility>

#include "boresight/core/text.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/dataset/image_names.h"
#include "boresight/formats/yolo.h"

namespace boresight::detail {
namespace {

Table::Renaming renaming_by_index(const IdIndex& ids, const std::function<Id(size_t)>& new_id) {
  std::vector<Id> renamed;
  for (size_t i = 0; i < ids.size(); ++i) renamed.push_back(new_id(i));
  return [ids, renamed = std::move(renamed)](const Id& id) { return renamed[ids.find(id)]; };
}

// The ground truth's images by name. Those that it does not list have none.
NameIndex names_of_images(const Table& truth) {
  std::vector<ImageName> names;
  for (size_t i = 0; i < truth.images.size(); ++i) {
    const ImageInfo& image = truth.images[i];
    names.push_back(!image.listed         ? ImageName("")
                    : truth.named_by_file ? ImageName(truth.image_ids[i].str(), false)
                                          : ImageName(image.file_name));
  }
  return NameIndex(names);
}

// By its label file's path, its file's name, or its id, which may be a name with any extension.
uint32_t find_by_name(const NameIndex& names, const Table& found, size_t image) {
  const ImageInfo& info = found.images[image];
  if (!info.label_file.empty()) return names.find(ImageName(info.label_file));
  uint32_t index = kNone;
  if (!info.file_name.empty()) index = names.find(ImageName(info.file_name));
  const std::string id = found.image_ids[image].str();
  if (index == kNone && (info.file_name.empty() || found.named_by_file)) {
    index = names.find(ImageName(id, false));
    if (index == kNone) index = names.find(ImageName(id));
  }
  return index;
}

// Fills in the images that no name found. Where some results go by name, an id such as 77 may be
// the name of a file of another split, so it finds only an image that has no name.
void find_by_id(std::vector<uint32_t>& indices, const Table& found, const Table& truth) {
  IdIndex numbers;
  std::vector<uint32_t> numbered;
  for (uint32_t i = 0; i < truth.images.size(); ++i) {
    if (!truth.images[i].listed) continue;
    const uint32_t key = numbers.intern(as_number(truth.image_ids[i]));
    if (key == numbered.size()) {
      numbered.push_back(i);
    } else {
      numbered[key] = NameIndex::kAmbiguous;
    }
  }
  const auto by_id = [&](size_t image) {
    const uint32_t key = numbers.find(as_number(found.image_ids[image]));
    return key == kNone ? kNone : numbered[key];
  };
  bool some_go_by_name = false;
  for (size_t image = 0; image < indices.size(); ++image)
    some_go_by_name |= indices[image] != kNone && indices[image] != by_id(image);
  for (size_t image = 0; image < indices.size(); ++image) {
    if (indices[image] != kNone) continue;
    const uint32_t index = by_id(image);
    if (index >= NameIndex::kAmbiguous || !some_go_by_name || truth.named_by_file ||
        truth.images[index].file_name.empty())
      indices[image] = index;
  }
}

// The first image of `found` whose records name a file that is not its id's, or kNone.
uint32_t first_contradiction(const Table& found, const Table& truth) {
  for (uint32_t i = 0; i < found.images.size(); ++i) {
    const ImageInfo& image = found.images[i];
    if (image.listed || image.file_name.empty()) continue;
    const uint32_t index = truth.image_ids.find(found.image_ids[i]);
    if (index == kNone) return i;
    const std::string& name = truth.images[index].file_name;
    if (!name.empty() && name != image.file_name &&
        ImageName(name).stem() != ImageName(image.file_name).stem())
      return i;
  }
  return kNone;
}

// Pairs two COCO files by name, if the ids are shown to be wrong and every name is known.
bool align_by_records_names(Table& found, const Table& truth) {
  const uint32_t first = first_contradiction(found, truth);
  if (first == kNone) return false;
  const NameIndex names = names_of_images(truth);
  for (size_t image = 0; image < found.images.size(); ++image) {
    if (find_by_name(names, found, image) >= NameIndex::kAmbiguous) return false;
  }
  const Id id = found.image_ids[first];
  const uint32_t other = truth.image_ids.find(id);
  const std::string problem = str("{}: the results with image_id {} name the file {}", found.source,
                                  show(id), quote(found.images[first].file_name));
  if (other == kNone) {
    found.notes.push_back(
        str("{}, and {} has no such id. Images are paired by file name.", problem, truth.source));
  } else {
    found.warnings.push_back(
        str("{}, but in {} that id is {}. Images are paired by file name; pycocotools would go by "
            "id.",
            problem, truth.source, quote(truth.images[other].file_name)));
  }
  align_images(found, truth);
  return true;
}

void require_same_units(const Table& found, const Table& truth) {
  if (!truth.in_fractions || found.in_fractions ||
      std::ranges::none_of(found.box, [](const auto& box) { return box[2] > 2; }))
    return;
  fail(
      "{}: the results are in pixels, but the images of {} were not found; give their folder as "
      "`image_dir`",
      found.source, truth.source);
}

}  // namespace

void rename_images(Table& table, const std::function<Id(size_t)>& new_id) {
  table.rename_images(renaming_by_index(table.image_ids, new_id));
}

void rename_categories(Table& table, const std::function<Id(size_t)>& new_id) {
  table.rename_categories(renaming_by_index(table.category_ids, new_id));
}

void align_results(Table& found, const Table& truth, bool keep_classes) {
  require_same_units(found, truth);
  found.unaligned = false;
  std::erase(found.warnings, fractions_warning(found));
  if (truth.named_by_file || found.named_by_file) {
    align_images(found, truth);
  } else if (!align_by_records_names(found, truth) && !found.classes_are_indices) {
    return;
  }
  if (found.in_fractions && !truth.in_fractions) require_pixels(found);
  if (!keep_classes) {
    align_classes(found, truth);
  } else if (found.classes_are_indices) {
    for (CategoryInfo& category : found.categories) category.name.clear();
  }
  found.classes_are_indices = false;
}

void align_images(Table& found, const Table& truth) {
  const NameIndex names = names_of_images(truth);
  std::vector<uint32_t> indices;
  for (size_t image = 0; image < found.images.size(); ++image)
    indices.push_back(find_by_name(names, found, image));
  if (std::ranges::count(indices, kNone) > 0) find_by_id(indices, found, truth);
  std::vector<uint32_t> owners(truth.images.size(), kNone);
  const auto name_of = [&](size_t image) {
    const std::string& file = found.images[image].file_name;
    return show(found.image_ids[image]) +
           (file.empty() || found.named_by_file ? "" : str(" (the file {})", quote(file)));
  };
  for (uint32_t image = 0; image < indices.size(); ++image) {
    const uint32_t index = indices[image];
    if (index == kNone) {
      fail(
          "{}: image {} fits no file name or id in {}; check that both are of the same split, and "
          "name results after their images",
          found.source, name_of(image), truth.source);
    }
    if (index == NameIndex::kAmbiguous) {
      fail(
          "{}: image {} fits more than one name in {}; give results the same subfolders, or make "
          "those names distinct",
          found.source, name_of(image), truth.source);
    }
    if (const uint32_t first = std::exchange(owners[index], image); first != kNone) {
      fail("{}: images {} and {} both fit image {} of {}; remove the results that are not its",
           found.source, name_of(first), name_of(image), show(truth.image_ids[index]),
           truth.source);
    }
  }
  for (size_t image = 0; image < indices.size(); ++image) {
    const ImageInfo& known = truth.images[indices[image]];
    ImageInfo& own = found.images[image];
    own.listed = true;
    own.file_name = known.file_name;
    if (known.width == 0) continue;
    own.width = known.width;
    own.height = known.height;
  }
  rename_images(found, [&](size_t image) { return truth.image_ids[indices[image]]; });
}

bool names_contradict_ids(const Table& found, const Table& truth) {
  return first_contradiction(found, truth) != kNone;
}

bool scale_if_measured(Table& table, std::string_view advice) {
  const auto sized = [&](uint32_t image) {
    return table.images[image].width > 0 && table.images[image].height > 0;
  };
  if (table.size() > 0 && std::ranges::none_of(table.image, sized)) return false;
  if (const auto bare = std::ranges::find_if_not(table.image, sized); bare != table.image.end()) {
    fail("{}: the size of image {} is unknown, so its fractions cannot become pixels; {}",
         table.source, show(table.image_ids[*bare]), advice);
  }
  scale_to_pixels(table);
  return true;
}

void require_pixels(Table& found) {
  constexpr std::string_view kAdvice =
      "give the folder of images as `image_dir`, or ground truth that has their sizes";
  if (!scale_if_measured(found, kAdvice))
    fail("{}: YOLO's fractions cannot become pixels; {}", found.source, kAdvice);
}

std::string fractions_warning(const Table& found) {
  return str(
      "{}: the images were not found, so the coordinates are still fractions of their sizes. For "
      "pixels, give the ground truth or `image_dir`.",
      found.source);
}

}  // namespace boresight::detail
