#include "boresight/dataset/class_numbers.h"

#include <algorithm>
#include <map>

#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/renumbering.h"
#include "boresight/io/encoding.h"

namespace boresight::detail {
namespace {

// The ground truth's categories by name. Only the use of a name that repeats is an error.
class CategoryNames {
 public:
  explicit CategoryNames(const Table& truth) : truth_(truth) {
    const std::vector<bool> passed_over = truth.empty_namesakes();
    for (uint32_t i = 0; i < passed_over.size(); ++i) {
      if (truth.categories[i].name.empty() || passed_over[i]) continue;
      const auto [entry, is_new] = indices_.try_emplace(unicode_name(truth.categories[i].name), i);
      if (!is_new) entry->second = kShared;
    }
  }

  [[nodiscard]] uint32_t find(const std::string& name, const Table& found) const {
    const auto entry = indices_.find(unicode_name(name));
    if (entry == indices_.end()) return kNone;
    if (entry->second == kShared) {
      fail("{}: {} fits more than one name in {}; make those names distinct", found.source,
           quote(name), truth_.source);
    }
    return entry->second;
  }

 private:
  static constexpr uint32_t kShared = kNone - 1;
  const Table& truth_;
  std::map<std::string, uint32_t> indices_;
};

void warn_about_order(Table& found, const Table& truth) {
  found.warnings.push_back(
      str("{}: its classes are numbers, and those of {} are names, so they are paired with the "
          "names in alphabetical order. To give their real order, pass `names`.",
          found.source, truth.source));
}

// An id for a class that the ground truth lacks: `wanted`, unless that is taken.
Id unused_id(const Table& truth, int64_t wanted) {
  return truth.category_ids.find(wanted) == kNone ? wanted : -1 - wanted;
}

// The names that a table of class indices has for them. Its categories become those of its rows.
std::map<int64_t, std::string> take_names(Table& found) {
  std::map<int64_t, std::string> names;
  for (size_t i = 0; i < found.categories.size(); ++i) {
    if (!found.categories[i].name.empty())
      names[found.category_ids[i].integer()] = std::move(found.categories[i].name);
    found.categories[i] = {};
  }
  const std::vector<bool> used = found.categories_in_use();
  const IdIndex ids = found.category_ids;
  found.rename_categories(
      [&](const Id& id) { return used[ids.find(id)] ? std::optional(id) : std::nullopt; });
  return names;
}

void align_indices_by_name(Table& found, const std::map<int64_t, std::string>& names,
                           const CategoryNames& known, const Table& truth) {
  renumber_if_certain(found, truth, 0, [&](int64_t index) {
    return names.contains(index) ? known.find(names.at(index), found) : kNone;
  });
  rename_categories(found, [&](size_t category) {
    const int64_t index = found.category_ids[category].integer();
    if (!names.contains(index)) {
      const size_t row = std::ranges::find(found.category, category) - found.category.begin();
      refuse_unnamed_class(found.where(row), index, names.size(), "its list of names");
    }
    return Id(names.at(index));
  });
  align_class_names(found, truth);
}

void align_indices_by_order(Table& found, bool has_names, const Table& truth) {
  const std::vector<uint32_t> order = categories_by_index(truth);
  const auto meaning = [&](int64_t index) {
    return index >= 0 && index < std::ssize(order) ? order[index] : kNone;
  };
  renumber_if_certain(found, truth, 0, meaning);
  const auto named = [](const CategoryInfo& category) { return !category.name.empty(); };
  if (truth.numbered_by_name && !has_names) warn_about_order(found, truth);
  if (has_names && std::ranges::any_of(truth.categories, named)) {
    found.warnings.push_back(
        str("{}: none of its class names is in {}, so classes are paired by their order.",
            found.source, truth.source));
  }
  // Roboflow's category 0 is a placeholder.
  if (!truth.classes_are_indices && order.size() > 1 && truth.size() > 0 &&
      found.category_ids.find(0) != kNone && found.category_ids.find(order.size() - 1) == kNone &&
      !truth.categories_in_use()[order[0]]) {
    found.warnings.push_back(
        str("{}: its class 0 is paired with category {} of {}, which has no objects. If that is "
            "only a placeholder, every class is off by one: pass `names`.",
            found.source, show(truth.category_ids[order[0]]), truth.source));
  }
  if (std::ranges::any_of(found.category_ids.ids(),
                          [&](const Id& id) { return id.integer() >= std::ssize(order); })) {
    found.warnings.push_back(
        str("{}: its classes are read as indices from 0, and some are past the {} of {}. If they "
            "are ids, pass `result_classes=\"id\"`.",
            found.source, counted(order.size(), "category", "categories"), truth.source));
  }
  const auto differs = [&](const Id& id) {
    return meaning(id.integer()) != kNone && truth.category_ids[meaning(id.integer())] != id;
  };
  if (std::ranges::any_of(found.category_ids.ids(), differs) && !truth.named_by_file) {
    found.notes.push_back(
        str("{}: its classes are read as indices into the sorted ids of {}, so 0 means {}.",
            found.source, truth.source, show(truth.category_ids[order[0]])));
  }
  rename_categories(found, [&](size_t category) {
    const int64_t index = found.category_ids[category].integer();
    return meaning(index) != kNone ? truth.category_ids[meaning(index)] : unused_id(truth, index);
  });
}

}  // namespace

std::vector<uint32_t> categories_by_index(const Table& truth) {
  std::vector<uint32_t> listed;
  for (uint32_t i = 0; i < truth.categories.size(); ++i) {
    if (truth.categories[i].listed) listed.push_back(i);
  }
  std::ranges::sort(listed, {}, [&](uint32_t i) -> const Id& { return truth.category_ids[i]; });
  if (!truth.classes_are_indices || listed.empty()) return listed;
  const auto is_index = [&](uint32_t i) {
    const Id& id = truth.category_ids[i];
    return id.is_integer() && id >= 0 && id <= kMaxYoloClass;
  };
  if (!std::ranges::all_of(listed, is_index)) return listed;
  std::vector<uint32_t> order(truth.category_ids[listed.back()].integer() + 1, kNone);
  for (const uint32_t i : listed) order[truth.category_ids[i].integer()] = i;
  return order;
}

ClassLookup::ClassLookup(const Table& truth, std::string_view mode)
    : by_id_(mode != "index" && mode != "index1" && mode != "name") {
  if (by_id_) return;
  const std::vector<uint32_t> order = categories_by_index(truth);
  const std::vector<bool> passed_over = truth.empty_namesakes();
  for (size_t i = 0; i < order.size(); ++i) {
    if (order[i] == kNone || (mode == "name" && passed_over[order[i]])) continue;
    const Id key =
        mode == "name" ? Id(truth.categories[order[i]].name) : Id(i + (mode == "index1" ? 1 : 0));
    if (keys_.intern(key) != categories_.size()) {
      fail("{}: two categories are named {}, so results cannot go by name", truth.source,
           show(key));
    }
    categories_.push_back(order[i]);
  }
}

uint32_t ClassLookup::find(const Table& truth, const Id& given) const {
  if (by_id_) return truth.category_ids.find(given);
  const uint32_t key = keys_.find(given);
  return key == kNone ? kNone : categories_[key];
}

uint32_t object_under(const Box& box, const Table& truth, std::span<const uint32_t> objects) {
  uint32_t best = kNone;
  double most = 0.5;
  for (const uint32_t object : objects) {
    if (const double iou = box_iou(box, truth.xywh(object)); iou >= most) {
      best = object;
      most = iou;
    }
  }
  return best;
}

void align_classes(Table& found, const Table& truth) {
  if (!found.classes_are_indices) {
    const auto named = [](const CategoryInfo& category) { return !category.name.empty(); };
    const std::vector<uint32_t> order = categories_by_index(truth);
    if (!order.empty() && order[0] != kNone && std::ranges::none_of(found.categories, named)) {
      renumber_if_certain(found, truth, truth.category_ids[order[0]].integer(),
                          [&](int64_t id) { return truth.category_ids.find(id); });
    }
    return align_class_names(found, truth);
  }
  const std::map<int64_t, std::string> names = take_names(found);
  const CategoryNames known(truth);
  const auto is_known = [&](const auto& entry) { return known.find(entry.second, found) != kNone; };
  if (std::ranges::any_of(names, is_known))
    return align_indices_by_name(found, names, known, truth);
  align_indices_by_order(found, !names.empty(), truth);
}

void align_class_names(Table& found, const Table& truth) {
  const CategoryNames names(truth);
  std::vector<std::string> unknown;
  bool by_number = false;
  rename_categories(found, [&](size_t category) -> Id {
    const Id& id = found.category_ids[category];
    const std::string& own = found.categories[category].name;
    if (const uint32_t index =
            !own.empty() || id.is_text() ? names.find(own.empty() ? id.str() : own, found) : kNone;
        index != kNone)
      return truth.category_ids[index];
    if (!id.is_text() && truth.numbered_by_name) by_number = true;
    if (!id.is_text() || id == kClassless || truth.category_ids.find(id) != kNone) return id;
    unknown.push_back(show(id));
    return unused_id(truth, -std::ssize(unknown));
  });
  if (by_number) warn_about_order(found, truth);
  if (unknown.empty()) return;
  found.warnings.push_back(
      str("{}: {} has no category named {}{}, so those get negative ids. Spell the names alike.",
          found.source, truth.source, unknown[0],
          unknown.size() > 1 ? str(", nor {} more", unknown.size() - 1) : ""));
}

void number_classes(Table& table, const std::string& names) {
  std::vector<Id> own = table.category_ids.ids();
  std::ranges::sort(own);
  IdIndex order;
  std::string source;
  if (!names.empty()) {
    const YoloClasses classes = read_class_names(names);
    source = classes.source;
    for (const auto& [index, name] : classes.names) {
      if (!name.empty()) order.intern(name);
    }
  }
  const size_t given = order.size();
  for (const Id& name : own) order.intern(name);
  if (given > 0 && order.size() > given) {
    const uint32_t category = table.category_ids.find(order[given]);
    const size_t row = std::ranges::find(table.category, category) - table.category.begin();
    table.warnings.push_back(
        str("{}: the class {} is not in {}{}, so it is a class of its own, after those. Spell the "
            "names alike, or add it.",
            row < table.size() ? table.where(row) : table.source, show(order[given]), source,
            order.size() > given + 1 ? str(" (nor are {} more)", order.size() - given - 1) : ""));
  }
  rename_categories(
      table, [&](size_t category) { return Id(order.find(table.category_ids[category]) + 1); });
  for (size_t i = 0; i < order.size(); ++i) table.list_category(i + 1).name = order[i].str();
  table.numbered_by_name = given == 0;
}

}  // namespace boresight::detail
