#include "boresight/infer/model_classes.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"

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

// "Traffic_light" and "traffic light" are one name.
std::string plain_name(const std::string& name) {
  std::string plain = lower_case(unicode_name(name));
  std::ranges::replace(plain, '_', ' ');
  return plain;
}

// For each name, the category that has it; or kNone if none does, or several.
std::vector<uint32_t> categories_named(const std::vector<std::string>& names, const Table& truth) {
  const std::vector<bool> passed_over = truth.empty_namesakes();
  std::map<std::string, uint32_t> exact;
  std::map<std::string, uint32_t> plain;
  const auto enter = [](auto& map, const std::string& key, uint32_t i) {
    if (const auto [entry, is_new] = map.try_emplace(key, i); !is_new) entry->second = kNone;
  };
  for (uint32_t i = 0; i < truth.categories.size(); ++i) {
    if (passed_over[i] || truth.categories[i].name.empty()) continue;
    enter(exact, unicode_name(truth.categories[i].name), i);
    enter(plain, plain_name(truth.categories[i].name), i);
  }
  std::vector<uint32_t> found;
  for (const std::string& name : names) {
    const auto alike = plain.find(plain_name(name));
    found.push_back(exact.contains(name)   ? exact.at(name)
                    : alike != plain.end() ? alike->second
                                           : kNone);
  }
  return found;
}

void warn_of_alphabetical_order(const Table& truth, Table& result) {
  result.warnings.push_back(
      str("{} has only the classes' names, so the model's classes are paired with them in "
          "alphabetical order. To give their real order, pass `names`.",
          truth.source));
}

// For a class that the ground truth lacks.
Id spare_id(const Table& truth, int64_t index, bool index_is_an_id) {
  return index_is_an_id && truth.category_ids.find(index) == kNone ? index : -1 - index;
}

}  // namespace

ModelClasses::ModelClasses(const ModelFacts& model, const PredictOptions& options,
                           const Table* truth, Table& result)
    : truth_(truth), known_(options.categories) {
  if (known_.empty()) {
    known_ = named_indices(options.scoring);
    if (!known_.empty() && truth != nullptr) pair_by_name(result.warnings);
  }
  if (known_.empty() && truth == nullptr) {
    origin_ = model.origin + " has";
    known_.resize(model.names.size());
    for (size_t i = 0; i < known_.size(); ++i) known_[i].id = i;
  } else if (known_.empty()) {
    origin_ = truth->source + " has";
    may_have_others_ = pair_by_own_names(model, result) || pair_by_id(model, result);
    if (!may_have_others_) pair_by_order(result);
  }
  if (model.classes > 0) check_count(model.classes);
  for (size_t i = 0; i < known_.size(); ++i) {
    Category& category = known_[i];
    const uint32_t same = truth == nullptr ? kNone : truth->category_ids.find(category.id);
    if (category.name.empty() && same != kNone) category.name = truth->categories[same].name;
    if (category.name.empty() && i < model.names.size()) category.name = model.names[i];
  }
}

bool ModelClasses::pair_by_own_names(const ModelFacts& model, Table& result) {
  const Table& truth = *truth_;
  std::vector<uint32_t> paired = categories_named(model.names, truth);
  const auto unpaired = static_cast<size_t>(std::ranges::count(paired, kNone));
  if (unpaired == paired.size()) {
    if (!paired.empty() &&
        !std::ranges::all_of(truth.categories, &std::string::empty, &CategoryInfo::name)) {
      result.warnings.push_back(
          str("{} has none of the model's class names, such as {}, so classes are paired by their "
              "numbers. To pair them otherwise, pass `names` or `categories`.",
              truth.source, quote(model.names.back())));
    }
    return false;
  }
  // COCO's classes go round in two spellings: "motorbike" and "motorcycle", and five more.
  const std::vector<uint32_t> order = categories_by_index(truth);
  if (std::ranges::equal(
          paired, order,
          [](uint32_t a, uint32_t b) { return b != kNone && (a == kNone || a == b); }) &&
      unpaired > 0) {
    const size_t first = std::ranges::find(paired, kNone) - paired.begin();
    result.warnings.push_back(
        str("{} names {} of the model's classes otherwise. The rest are in the same order, so "
            "these are paired by their places: {} is {}.",
            truth.source, unpaired, quote(model.names[first]),
            quote(truth.categories[order[first]].name)));
    paired = order;
  }
  std::vector<bool> missing = truth.categories_in_use();
  for (size_t i = 0; i < paired.size(); ++i) {
    known_.push_back({paired[i] == kNone
                          ? spare_id(truth, static_cast<int64_t>(i), model.labels_are_ids)
                          : truth.category_ids[paired[i]]});
    if (paired[i] != kNone) missing[paired[i]] = false;
  }
  if (const auto count = std::ranges::count(missing, true); count > 0) {
    const size_t first = std::find(missing.begin(), missing.end(), true) - missing.begin();
    result.warnings.push_back(
        str("{}: the model has no class for {} with objects, such as {}, so those count as missed. "
            "If it has other names for them, pass `names`.",
            truth.source, counted(count, "category", "categories"),
            quote(truth.categories[first].name)));
  }
  return true;
}

bool ModelClasses::pair_by_id(const ModelFacts& model, Table& result) {
  constexpr std::array kUnusedCocoIds = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
  if (!model.labels_are_ids) return false;
  const Table& truth = *truth_;
  const std::vector<uint32_t> order = categories_by_index(truth);
  const auto name_at = [&](size_t i) {
    return order[i] == kNone ? "" : truth.categories[order[i]].name;
  };
  const bool is_coco = order.size() == kCocoIdCount - kUnusedCocoIds.size() &&
                       name_at(0) == "person" && name_at(order.size() - 1) == "toothbrush";
  if (!is_coco && model.classes == order.size()) return false;
  if (!is_coco && !truth.classes_are_indices && !truth.numbered_by_name) {
    result.notes.push_back(
        str("The model's labels are taken as the category ids of {}.", truth.source));
    return true;
  }
  if (!is_coco && model.classes > 0) return false;
  result.notes.push_back(
      is_coco
          ? "The model's labels are taken as COCO's category ids."
          : str("The model's label 0 is taken as the background, and 1 as the first class of {}.",
                truth.source));
  if (truth.numbered_by_name) warn_of_alphabetical_order(truth, result);
  for (const uint32_t category : order) {
    while (known_.empty() ||
           (is_coco && std::ranges::count(kUnusedCocoIds, std::ssize(known_)) > 0))
      known_.push_back({spare_id(truth, std::ssize(known_), true)});
    known_.push_back({category == kNone ? spare_id(truth, std::ssize(known_), false)
                                        : truth.category_ids[category]});
  }
  return true;
}

void ModelClasses::pair_by_order(Table& result) {
  for (const uint32_t category : categories_by_index(*truth_))
    known_.push_back({category == kNone ? Id(known_.size()) : truth_->category_ids[category]});
  if (truth_->numbered_by_name && known_.size() > 1) warn_of_alphabetical_order(*truth_, result);
}

Category ModelClasses::operator[](int64_t index) const {
  if (index < std::ssize(known_)) return known_[index];
  if (!known_.empty()) {
    fail(
        "the model finds the class {}, counting from 0, but {} {}. In the model's order, give each "
        "class's name with `names`, or its id with `categories`",
        index, origin_, counted(known_.size(), "category", "categories"));
  }
  const uint32_t same = truth_ == nullptr ? kNone : truth_->category_ids.find(index);
  return {index, same == kNone ? "" : truth_->categories[same].name};
}

Detections ModelClasses::to_score(const Detections& found) const {
  if (!may_have_others_) return found;
  Table kept = Table::of(found);
  kept.rename_categories([&](const Id& id) {
    return truth_->category_ids.find(id) != kNone ? std::optional(id) : std::nullopt;
  });
  if (kept.size() < found.size()) {
    kept.notes.push_back(str("Not scored, since {} lacks their classes: {}.", truth_->source,
                             counted(found.size() - kept.size(), "detection")));
  }
  return std::move(kept).into_detections();
}

void ModelClasses::pair_by_name(std::vector<std::string>& warnings) {
  const Table& truth = *truth_;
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
