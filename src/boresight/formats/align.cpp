#include "boresight/formats/align.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/text_folder.h"

namespace boresight::detail {
namespace {

Table::Renaming renaming_by_index(const IdIndex& ids, const std::function<Id(size_t)>& new_id) {
  std::vector<Id> renamed;
  for (size_t i = 0; i < ids.size(); ++i) renamed.push_back(new_id(i));
  return [ids, renamed = std::move(renamed)](const Id& id) { return renamed[ids.find(id)]; };
}

// Finds the ground truth's images or categories by a key that several may share.
class Lookup {
 public:
  void add(const Id& key, uint32_t index) {
    const auto [entry, is_new] = indices_.try_emplace(key, index);
    if (!is_new && entry->second != index) entry->second = kShared;
  }
  [[nodiscard]] uint32_t find(const Id& key, const Table& found, const Table& truth) const {
    const auto entry = indices_.find(key);
    if (entry == indices_.end()) return kNone;
    if (entry->second == kShared)
      fail("{}: {} fits more than one name in {}; make those names distinct", found.source,
           show(key), truth.source);
    return entry->second;
  }

 private:
  static constexpr uint32_t kShared = kNone - 1;
  std::map<Id, uint32_t> indices_;
};

Lookup categories_by_name(const Table& truth) {
  const std::vector<bool> passed_over = truth.empty_namesakes();
  Lookup names;
  for (uint32_t i = 0; i < passed_over.size(); ++i) {
    const std::string& name = truth.categories[i].name;
    if (!name.empty() && !passed_over[i]) names.add(name, i);
  }
  return names;
}

// Whether the first of the `sorted` ids has no object, and the results leave out the last.
bool looks_shifted(const Table& found, const Table& truth, const std::vector<Id>& sorted) {
  return sorted.size() > 1 && truth.size() > 0 && found.category_ids.find(0) != kNone &&
         found.category_ids.find(sorted.size() - 1) == kNone &&
         !truth.categories_in_use()[truth.category_ids.find(sorted[0])];
}

void warn_about_order(Table& found, const Table& truth) {
  found.warnings.push_back(
      str("{}: its classes are numbers, and those of {} are names, so they are paired with the "
          "names in alphabetical order. "
          "To give their real order, pass --names.",
          found.source, truth.source));
}

// An id for a class that the ground truth lacks: `wanted`, unless that is taken.
Id unused_id(const Table& truth, int64_t wanted) {
  return truth.category_ids.find(wanted) == kNone ? wanted : -1 - wanted;
}

}  // namespace

void rename_images(Table& table, const std::function<Id(size_t)>& new_id) {
  table.rename_images(renaming_by_index(table.image_ids, new_id));
}

void rename_categories(Table& table, const std::function<Id(size_t)>& new_id) {
  table.rename_categories(renaming_by_index(table.category_ids, new_id));
}

Id as_number(const Id& id) {
  const std::string text = id.str();
  const bool digits = !text.empty() && text.size() <= 18 &&
                      text.find_first_not_of("0123456789") == std::string::npos;
  return digits ? Id::from_number(text) : id;
}

void align_images(Table& found, const Table& truth) {
  // In the order in which they are tried. A file's name says more than a number that happens to
  // fit.
  Lookup stems;
  Lookup numbered_stems;
  Lookup ids;
  for (uint32_t i = 0; i < truth.images.size(); ++i) {
    if (!truth.images[i].listed) continue;
    std::string file = truth.images[i].file_name;
    std::replace(file.begin(), file.end(), '\\', '/');
    const Id stem = truth.named_by_file ? truth.image_ids[i] : Id(std::string(stem_of(file)));
    stems.add(stem, i);
    numbered_stems.add(as_number(stem), i);
    ids.add(as_number(truth.image_ids[i]), i);
  }
  rename_images(found, [&](size_t image) {
    const Id& id = found.image_ids[image];
    uint32_t index = stems.find(id.str(), found, truth);
    if (index == kNone) index = stems.find(std::string(stem_of(id.str())), found, truth);
    if (index == kNone) index = numbered_stems.find(as_number(id), found, truth);
    if (index == kNone) index = ids.find(as_number(id), found, truth);
    if (index == kNone) {
      fail(
          "{}: image {} fits no file name or id in {}; check that both are of the same split, and "
          "name results after their images",
          found.source, show(id), truth.source);
    }
    if (truth.images[index].width > 0)
      found.images[image] = {true, truth.images[index].width, truth.images[index].height};
    return truth.image_ids[index];
  });
}

void align_class_names(Table& found, const Table& truth) {
  const Lookup names = categories_by_name(truth);
  std::vector<std::string> unknown;
  bool by_number = false;
  rename_categories(found, [&](size_t category) -> Id {
    const Id& id = found.category_ids[category];
    const Id name =
        found.categories[category].name.empty() ? id : Id(found.categories[category].name);
    if (const uint32_t index = names.find(name, found, truth); index != kNone)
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

void align_class_indices(Table& found, const std::map<int64_t, std::string>& names,
                         const Table& truth) {
  const Lookup known = categories_by_name(truth);
  if (std::any_of(names.begin(), names.end(), [&](const auto& entry) {
        return known.find(entry.second, found, truth) != kNone;
      })) {
    rename_categories(found, [&](size_t category) {
      return Id(names.at(found.category_ids[category].integer()));
    });
    return align_class_names(found, truth);
  }
  std::vector<Id> sorted;
  for (size_t i = 0; i < truth.categories.size(); ++i) {
    if (truth.categories[i].listed) sorted.push_back(truth.category_ids[i]);
  }
  std::sort(sorted.begin(), sorted.end());
  const bool named = std::any_of(truth.categories.begin(), truth.categories.end(),
                                 [](const auto& c) { return !c.name.empty(); });
  if (truth.numbered_by_name && names.empty()) warn_about_order(found, truth);
  if (named && !names.empty()) {
    found.warnings.push_back(
        str("{}: none of its class names is in {}, so classes are paired by their order.",
            found.source, truth.source));
  }
  if (looks_shifted(found, truth, sorted)) {
    found.warnings.push_back(
        str("{}: its class 0 is paired with category {} of {}, which has no objects. If that is "
            "only a placeholder, every class is off by one: pass --names.",
            found.source, show(sorted[0]), truth.source));
  }
  if (std::ranges::any_of(found.category_ids.ids(),
                          [&](const Id& id) { return id.integer() >= std::ssize(sorted); })) {
    found.warnings.push_back(
        str("{}: its classes are read as indices from 0, and some are past the {} of {}. If they "
            "are ids, pass --result-classes id.",
            found.source, counted(sorted.size(), "category", "categories"), truth.source));
  }
  rename_categories(found, [&](size_t category) {
    const int64_t index = found.category_ids[category].integer();
    return index < std::ssize(sorted) ? sorted[index] : unused_id(truth, index);
  });
}

}  // namespace boresight::detail
