#include "boresight/infer/model_classes.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/class_numbers.h"

namespace boresight::detail {
namespace {

// Each index with its name, from the setting `names`.
std::vector<Category> named_indices(const Settings& settings) {
  std::vector<Category> classes;
  if (!settings.contains("names")) return classes;
  const auto* names = std::get_if<std::string>(&settings.at("names").value);
  if (names == nullptr) fail("`names` must be a file, or a text such as \"cat,dog\"");
  for (const auto& [index, name] : read_class_names(*names).names) {
    while (std::ssize(classes) <= index) classes.push_back({classes.size()});
    classes[index].name = name;
  }
  return classes;
}

}  // namespace

ModelClasses::ModelClasses(const PredictOptions& options, const Table* truth,
                           std::vector<std::string>& warnings)
    : known_(options.categories) {
  if (known_.empty()) {
    known_ = named_indices(options.scoring);
    if (!known_.empty() && truth != nullptr) pair_by_name(*truth, warnings);
  }
  if (truth == nullptr) return;
  if (known_.empty()) {
    origin_ = truth->source + " has";
    for (const uint32_t category : categories_by_index(*truth))
      known_.push_back({category == kNone ? Id(known_.size()) : truth->category_ids[category]});
    if (truth->numbered_by_name && known_.size() > 1) {
      warnings.push_back(
          str("{} has only the classes' names, so the model's classes are paired with them in "
              "alphabetical order. To give their real order, pass `names`.",
              truth->source));
    }
  }
  for (Category& category : known_) {
    const uint32_t same = truth->category_ids.find(category.id);
    if (category.name.empty() && same != kNone) category.name = truth->categories[same].name;
  }
}

void ModelClasses::pair_by_name(const Table& truth, std::vector<std::string>& warnings) {
  if (std::ranges::all_of(truth.categories, &std::string::empty, &CategoryInfo::name)) {
    const std::vector<uint32_t> order = categories_by_index(truth);
    for (size_t i = 0; i < std::min(order.size(), known_.size()); ++i) {
      if (order[i] != kNone) known_[i].id = truth.category_ids[order[i]];
    }
    return;
  }
  Table named{.source = "`names`"};  // A row for each class.
  for (const Category& category : known_) {
    const Id name = category.name.empty() ? category.id.str() : category.name;
    named.add_row(named.intern_image(Id()), named.intern_category(name), {});
  }
  align_class_names(named, truth);
  bool any = false;
  for (size_t i = 0; i < known_.size(); ++i) {
    known_[i].id = named.category_ids[named.category[i]];
    any |= truth.category_ids.find(known_[i].id) != kNone;
  }
  if (!any) fail("{} has none of the classes in `names`; spell them alike", truth.source);
  warnings.insert(warnings.end(), named.warnings.begin(), named.warnings.end());
}

void ModelClasses::check_count(size_t classes) const {
  if (known_.empty() || classes == known_.size()) return;
  fail(
      "the model has {}, but {} {}. In the model's order, give each class's name with `names`, or "
      "its id with `categories`",
      counted(classes, "class", "classes"), origin_,
      counted(known_.size(), "category", "categories"));
}

}  // namespace boresight::detail
