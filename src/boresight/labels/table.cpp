#include "boresight/labels/table.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Calls `action` with the same column of each table, for all columns but `image` and `category`.
void for_each_value_column(const auto& action, auto&... tables) {
  action(tables.box...);
  action(tables.flags...);
  action(tables.score...);
  action(tables.area...);
  action(tables.annotation_id...);
  action(tables.mask...);
  action(tables.keypoints...);
  action(tables.quad...);
  action(tables.track...);
  action(tables.too_hard...);
  action(tables.line...);
}

bool describes(const ImageInfo& image) { return !image.file_name.empty() || !image.video.empty(); }
bool describes(const CategoryInfo& /*category*/) { return false; }

// An image that no list names may still be described by its rows. The first to do so counts.
void fill_in(ImageInfo& image, const ImageInfo& other) {
  if (image.listed) return;
  if (image.file_name.empty()) image.file_name = other.file_name;
  if (!image.video.empty() || other.video.empty()) return;
  image.video = other.video;
  image.frame = other.frame;
  image.time = other.time;
}
void fill_in(CategoryInfo& /*category*/, const CategoryInfo& /*other*/) {}

template <typename Info>
void append_renumbered(IdIndex& ids, std::vector<Info>& infos, Column<uint32_t>& column,
                       const IdIndex& new_ids, const std::vector<Info>& new_infos,
                       const Column<uint32_t>& new_column, size_t shared = 0) {
  std::vector<uint32_t> numbers(new_ids.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = ids.intern(new_ids[i]);
    if (infos.size() < ids.size()) infos.emplace_back();
    if (!new_infos[i].listed && !describes(new_infos[i])) continue;
    Info& info = infos[numbers[i]];
    if (new_infos[i].listed) {
      info = new_infos[i];
    } else {
      fill_in(info, new_infos[i]);
    }
  }
  const size_t first = column.size();
  column.resize(first + new_column.size());
  for (size_t row = 0; row < new_column.size(); ++row)
    column[first + row] =
        new_column[row] < shared ? new_column[row] : numbers[new_column[row] - shared];
}

// Returns whether any id changed.
template <typename Info>
bool rename_ids(IdIndex& ids, std::vector<Info>& infos, Column<uint32_t>& column,
                const Table::Renaming& rename) {
  const auto stays = [&](const Id& id) { return rename(id) == id; };
  if (std::all_of(ids.ids().begin(), ids.ids().end(), stays)) return false;
  const IdIndex old_ids = std::exchange(ids, {});
  std::vector<Info> old_infos = std::exchange(infos, {});
  std::vector<uint32_t> numbers(old_ids.size(), kNone);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<Id> id = rename(old_ids[i]);
    if (!id) continue;
    numbers[i] = ids.intern(*id);
    infos.resize(ids.size());
    if (!infos[numbers[i]].listed) infos[numbers[i]] = std::move(old_infos[i]);
  }
  for (uint32_t& number : column) number = numbers[number];
  return true;
}

}  // namespace

void Table::set_xywh(size_t row, const Box& value) {
  const Corners c = corners_of(value);
  box[row] = {value.x, value.y, boxes_are_corners ? c.x2 : value.w,
              boxes_are_corners ? c.y2 : value.h};
}

ImageInfo& Table::list_image(const Id& id) {
  ImageInfo& info = images[intern_image(id)];
  info.listed = true;
  return info;
}

CategoryInfo& Table::list_category(const Id& id) {
  CategoryInfo& info = categories[intern_category(id)];
  info.listed = true;
  return info;
}

void Table::append(const Table& other, size_t shared_images) {
  const size_t before = size();
  if (before + other.size() >= kNone) fail("{}: there are more than {} rows", source, kNone - 1);
  append_renumbered(image_ids, images, image, other.image_ids, other.images, other.image,
                    shared_images);
  append_renumbered(category_ids, categories, category, other.category_ids, other.categories,
                    other.category);
  for_each_value_column(
      [&](auto& mine, const auto& theirs) {
        if (mine.empty() && theirs.empty()) return;
        mine.resize(before, {});
        detail::append(mine, theirs);
        mine.resize(size(), {});
      },
      *this, other);
}

std::vector<bool> Table::categories_in_use() const {
  std::vector<bool> used(categories.size());
  for (const uint32_t index : category) used[index] = true;
  return used;
}

std::vector<bool> Table::empty_namesakes() const {
  std::vector<bool> empty(categories.size());
  std::vector<bool> used;  // Filled only if names repeat, for that reads every row.
  std::unordered_map<std::string_view, size_t> meanings;
  for (size_t i = 0; i < categories.size(); ++i) {
    if (categories[i].name.empty()) continue;
    const auto [meaning, is_new] = meanings.try_emplace(categories[i].name, i);
    if (is_new) continue;
    if (used.empty()) used = categories_in_use();
    if (used[meaning->second]) {
      empty[i] = !used[i];
    } else {
      empty[std::exchange(meaning->second, i)] = true;
    }
  }
  return empty;
}

void Table::rename_images(const Renaming& rename) {
  if (rename_ids(image_ids, images, image, rename)) drop_marked_rows();
}

void Table::rename_categories(const Renaming& rename) {
  if (rename_ids(category_ids, categories, category, rename)) drop_marked_rows();
}

void Table::drop_marked_rows() {
  Column<uint32_t> kept;
  for (uint32_t row = 0; row < size(); ++row) {
    if (image[row] != kNone && category[row] != kNone) kept.push_back(row);
  }
  if (kept.size() == size()) return;
  const auto compact = [&](auto& column) {
    if (column.empty()) return;
    for (size_t row = 0; row < kept.size(); ++row) column[row] = column[kept[row]];
    column.resize(kept.size());
  };
  compact(image);
  compact(category);
  for_each_value_column(compact, *this);
}

Table Table::gather(std::span<const uint32_t> rows) const {
  Table chosen = *this;
  const auto pick = [&](const auto& all, auto& column) {
    if (all.empty()) return;
    std::remove_reference_t<decltype(column)> picked(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) picked[i] = all[rows[i]];
    column = std::move(picked);
  };
  pick(image, chosen.image);
  pick(category, chosen.category);
  for_each_value_column(pick, *this, chosen);
  return chosen;
}

Table Table::split_off(size_t first) {
  Table tail;
  for (size_t row = first; row < size(); ++row) {
    const bool same = row > first && image[row] == image[row - 1];
    tail.image.push_back(same ? tail.image.back() : tail.intern_image(image_ids[image[row]]));
    if (!same) fill_in(tail.images[tail.image.back()], images[image[row]]);
    tail.category.push_back(tail.intern_category(category_ids[category[row]]));
  }
  for_each_value_column(
      [&](auto& mine, auto& theirs) {
        if (mine.size() <= first) return;
        detail::append(theirs, std::span(mine).subspan(first));
        theirs.resize(tail.size(), {});  // A reader's columns end at the last row with a value.
        mine.resize(first);
      },
      *this, tail);
  image.resize(first);
  category.resize(first);
  for (StoredMask& shape : tail.mask) shape = shape.copy_in(tail.arena);
  for (auto* column : {&tail.keypoints, &tail.quad}) {
    for (std::span<const double>& shape : *column) shape = tail.arena.copy(shape);
  }
  return tail;
}

void Table::reserve(size_t rows) {
  image.reserve(rows);
  category.reserve(rows);
  for_each_value_column([&](auto& column) { column.reserve(column.empty() ? 0 : rows); }, *this);
}

void Table::clear() {
  image_ids.clear();
  images.clear();
  category_ids.clear();
  categories.clear();
  image.clear();
  category.clear();
  for_each_value_column([](auto& column) { column.clear(); }, *this);
}

std::string Table::where(size_t row) const {
  const Id& id = category_ids[category[row]];
  const std::string& file = images[image[row]].label_file;
  if (!line.empty() && line[row] > 0 && !file.empty())
    return str("{}: line {}", printable(file), line[row]);
  return str("{}: {} {} (image_id {}{})", source, row_noun, row + 1, show(image_ids[image[row]]),
             id == kClassless ? "" : ", category_id " + show(id));
}

RowGroups::RowGroups(std::span<const uint32_t> keys, std::span<const uint32_t> group_of,
                     size_t groups)
    : starts_(groups + 2) {
  // Rows mostly come in runs of one key, so both passes take a run at a time.
  const auto for_each_run = [&](const auto& action) {
    for (uint32_t first = 0, end = 0; first < keys.size(); first = end) {
      while (end < keys.size() && keys[end] == keys[first]) ++end;
      if (group_of[keys[first]] != kNone) action(group_of[keys[first]], first, end - first);
    }
  };
  for_each_run([&](size_t group, uint32_t, uint32_t count) { starts_[group + 2] += count; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(starts_.back());
  for_each_run([&](size_t group, uint32_t first, uint32_t count) {
    uint32_t* const out = rows_.data() + starts_[group + 1];
    std::iota(out, out + count, first);
    starts_[group + 1] += count;
  });
}

}  // namespace boresight::detail
