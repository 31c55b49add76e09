#include "boresight/metrics/truth.h"

#include <algorithm>
#include <set>

#include "boresight/core/setting_spec.h"
#include "boresight/core/text.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

// The command line spells every id as text, so a text may stand for the number that it spells.
Id as_in(const IdIndex& known, const Id& id) {
  if (!id.is_text() || known.find(id) != kNone) return id;
  const std::string text = id.str();
  const size_t sign = text.starts_with('-') ? 1 : 0;
  const bool digits = text.size() > sign && text.size() < 100 &&
                      text.find_first_not_of("0123456789", sign) == std::string::npos;
  return digits && (known.size() == 0 || !known[0].is_text()) ? Id::from_number(text) : id;
}

// The table's indices to score: the setting's, in its order, or else all that are listed, by id.
template <typename Info>
std::vector<uint32_t> chosen_ids(IdIndex& ids, std::vector<Info>& infos, const Settings& settings,
                                 const std::string& name, const std::string& source,
                                 Catalog& catalog) {
  std::vector<uint32_t> chosen;
  if (!settings.contains(name)) {
    for (uint32_t i = 0; i < infos.size(); ++i) {
      if (infos[i].listed) chosen.push_back(i);
    }
    std::sort(chosen.begin(), chosen.end(),
              [&](uint32_t a, uint32_t b) { return ids[a] < ids[b]; });
    return chosen;
  }
  std::vector<Id> unknown;
  std::set<uint32_t> seen;
  for (const Id& id : setting<std::vector<Id>>(settings, name)) {
    Id meant = as_in(ids, id);
    if constexpr (std::is_same_v<Info, CategoryInfo>) {
      // A category may also be chosen by its name.
      const auto named = std::ranges::find(infos, id.str(), &CategoryInfo::name);
      if (id.is_text() && ids.find(meant) == kNone && named != infos.end())
        meant = ids[named - infos.begin()];
    }
    const uint32_t index = ids.intern(meant);
    infos.resize(ids.size());
    if (!seen.insert(index).second) continue;
    if (!infos[index].listed) unknown.push_back(ids[index]);
    chosen.push_back(index);
  }
  if (unknown.empty()) return chosen;
  const std::string problem = str("`{}` has {} that {} does not list, such as {}", name,
                                  counted(unknown.size(), "id"), source, show(unknown[0]));
  if (unknown.size() == chosen.size()) fail("{}; give ids from that ground truth", problem);
  catalog.warnings.push_back(problem + ".");
  return chosen;
}

std::vector<uint32_t> slots_of(std::vector<uint32_t>& chosen, const IdIndex& ids) {
  const auto by_id = [&](uint32_t a, uint32_t b) { return ids[a] < ids[b]; };
  if (!std::is_sorted(chosen.begin(), chosen.end(), by_id))
    std::sort(chosen.begin(), chosen.end(), by_id);
  std::vector<uint32_t> slots(ids.size(), kNone);
  for (uint32_t slot = 0; slot < chosen.size(); ++slot) slots[chosen[slot]] = slot;
  return slots;
}

template <typename Info>
void warn_about_unlisted(const Table& table, const Column<uint32_t>& column,
                         const std::vector<Info>& infos, const char* key, const char* list,
                         Catalog& catalog) {
  const auto unlisted = [&](uint32_t index) { return !infos[index].listed; };
  const auto first = std::find_if(column.begin(), column.end(), unlisted);
  if (first == column.end()) return;
  const size_t count = std::count_if(first, column.end(), unlisted);
  const std::string problem = str("{}: its {} is not among the file's \"{}\"",
                                  table.where(first - column.begin()), key, list);
  if (count == table.size()) {
    fail("{}, nor is any other's; use the same ids in both, and of one type: number or string",
         problem);
  }
  catalog.warnings.push_back(
      str("{}. {} like it went unscored; list their ids.", problem, counted(count, "object")));
}

}  // namespace

Truth::Truth(Table rows, const Settings& settings, size_t threads) : table(std::move(rows)) {
  complete_truth(table, threads);
  catalog.warnings = table.warnings;
  warn_about_unlisted(table, table.image, table.images, "image_id", "images", catalog);
  warn_about_unlisted(table, table.category, table.categories, "category_id", "categories",
                      catalog);

  table_image =
      chosen_ids(table.image_ids, table.images, settings, "image_ids", table.source, catalog);
  image_slot = slots_of(table_image, table.image_ids);
  for (const uint32_t index : table_image) catalog.images.push_back(table.image_ids[index]);

  const std::vector<uint32_t> given = chosen_ids(table.category_ids, table.categories, settings,
                                                 "category_ids", table.source, catalog);
  std::vector<uint32_t> sorted = given;
  category_slot = slots_of(sorted, table.category_ids);
  category_rank.resize(given.size());
  for (uint32_t rank = 0; rank < given.size(); ++rank)
    category_rank[category_slot[given[rank]]] = rank;
  std::set<std::string> names;
  for (const uint32_t index : sorted) {
    const Id& id = table.category_ids[index];
    std::string name =
        table.categories[index].name.empty() ? id.str() : table.categories[index].name;
    while (!names.insert(name).second) name += str(" ({})", id.str());
    catalog.categories.push_back({id, name, table.categories[index].group});
  }

  result_classes = ClassLookup(table, setting<std::string>(settings, "result_classes"));
  category_index.resize(table.categories.size(), kNone);
  const std::vector<uint32_t> by_index = categories_by_index(table);
  for (uint32_t index = 0; index < by_index.size(); ++index) {
    if (by_index[index] != kNone) category_index[by_index[index]] = index;
  }

  objects = RowGroups(table.image, image_slot, table_image.size());
  catalog.in_pixels = std::any_of(table.box.begin(), table.box.end(), [](const auto& box) {
    return std::max({box[0], box[1], box[2], box[3]}) > 2;
  });
}

void Truth::prefetch(size_t slot) const {
  if (slot >= table_image.size()) return;
  __builtin_prefetch(&image(slot));
  for (const uint32_t row : objects[slot].first(std::min<size_t>(objects[slot].size(), 64))) {
    __builtin_prefetch(&table.box[row]);
    __builtin_prefetch(&table.category[row]);
    __builtin_prefetch(&table.flags[row]);
    __builtin_prefetch(&table.area[row]);
    if (!table.mask.empty()) __builtin_prefetch(&table.mask[row]);
    if (!table.keypoints.empty()) __builtin_prefetch(&table.keypoints[row]);
  }
}

}  // namespace boresight::detail
