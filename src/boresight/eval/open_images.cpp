// ImageDataset::open. It is defined here, above the loader, because it needs GroundTruth::read.
#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/splits.h"
#include "boresight/io/archive.h"
#include "boresight/loader/images.h"

namespace boresight {
namespace detail {
namespace {

bool is_training_name(const std::string& split) { return split_kind(split) == "train"; }

// The split that the settings ask for, or else the one that the file or its folder is named for.
std::string split_opened(const std::filesystem::path& path, const Settings& settings) {
  if (const auto given = settings.find("split"); given != settings.end()) {
    const auto* const name = std::get_if<std::string>(&given->second.value);
    return name == nullptr ? "" : *name;
  }
  return split_in_name(path);
}

// Where the files have only class names, a split that lacks a class would number the rest anew.
void number_classes_over_splits(Table& truth, const std::filesystem::path& path, Settings settings,
                                const std::vector<std::string>& splits) {
  const std::string own = split_opened(path, settings);
  std::set<std::string> names;
  for (const CategoryInfo& category : truth.categories) names.insert(category.name);
  for (const std::string& split : splits) {
    if (split == own) continue;
    settings.insert_or_assign("split", split);
    try {
      for (const Category& category : GroundTruth::read(path, settings).categories())
        names.insert(category.name);
    } catch (const InvalidInput&) {
      continue;  // A test split may have no labels.
    }
  }
  const std::vector<std::string> sorted(names.begin(), names.end());
  std::map<Id, Id> numbers;
  for (uint32_t i = 0; i < truth.categories.size(); ++i) {
    numbers[truth.category_ids[i]] =
        int64_t{1} + (std::ranges::lower_bound(sorted, truth.categories[i].name) - sorted.begin());
  }
  truth.rename_categories([&](const Id& id) { return std::optional(numbers.at(id)); });
  for (int64_t i = 0; i < std::ssize(sorted); ++i) truth.list_category(i + 1).name = sorted[i];
  if (splits.size() > 1 || is_training_name(own)) return;
  truth.warnings.push_back(
      str("{}: the labels count the class names in these files, in alphabetical order. If another "
          "split has other classes, give both the same `names`.",
          truth.source));
}

}  // namespace
}  // namespace detail

ImageDataset ImageDataset::open(const std::filesystem::path& path, Settings settings,
                                ImageOptions options) {
  using namespace detail;
  refuse_archive(path);
  const std::vector<std::string> splits = list_splits(path);
  if (std::ranges::any_of(splits, is_training_name)) settings.try_emplace("split", "train");
  if (!options.image_dir.empty()) settings.try_emplace("image_dir", options.image_dir.native());
  if (const auto folder = settings.find("image_dir"); folder != settings.end()) {
    if (const auto* const text = std::get_if<std::string>(&folder->second.value))
      options.image_dir = *text;
  }
  // COCO's own download keeps its poses in a file of their own.
  if (options.shapes == "keypoints") settings.try_emplace("iou_type", "keypoints");
  GroundTruth truth = GroundTruth::read(path, settings);
  if (Table::of(truth).numbered_by_name && !settings.contains("names"))
    number_classes_over_splits(Table::for_writing(truth), path, settings, splits);
  options.augment = options.augment.value_or(is_training_name(split_opened(path, settings)));
  return ImageDataset(truth, options);
}

}  // namespace boresight
