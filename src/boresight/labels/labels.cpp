#include "boresight/labels/labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boresight/core/text.h"
#include "boresight/labels/instances.h"
#include "boresight/labels/shared_table.h"

namespace boresight {
namespace {

using detail::IdIndex;
using detail::kNone;
using detail::Table;

// Says so if `id` is a text among numbers, or the reverse.
std::string hint_about_type(const IdIndex& known, const Id& id) {
  const auto alike = [&](const Id& other) { return other.is_text() == id.is_text(); };
  if (known.size() == 0 || std::ranges::any_of(known.ids(), alike)) return {};
  return detail::str("; its ids are {}, such as {}", id.is_text() ? "numbers" : "texts",
                     detail::show(known[0]));
}

Table::Renaming keeping(const std::vector<Id>& wanted, const IdIndex& known, const char* noun,
                        bool all_must_exist, const std::string& source) {
  IdIndex kept;
  for (const Id& id : wanted) {
    kept.intern(id);
    if (known.find(id) != kNone) continue;
    if (const std::string hint = hint_about_type(known, id); all_must_exist || !hint.empty())
      detail::fail("{}: there is no {} {}{}", source, noun, detail::show(id), hint);
  }
  return [kept](const Id& id) { return kept.find(id) == kNone ? std::nullopt : std::optional(id); };
}

}  // namespace

Annotations::Annotations(const char* source)
    : shared_(std::make_shared<detail::SharedTable>(Table{.source = source, .row_noun = "row"})) {}

size_t Annotations::size() const { return shared_->table.size(); }

std::vector<LabelledImage> Annotations::images() const {
  const Table& table = shared_->table;
  std::vector<LabelledImage> images;
  for (size_t i = 0; i < table.images.size(); ++i) {
    const detail::ImageInfo& image = table.images[i];
    images.push_back({table.image_ids[i], image.width, image.height, image.file_name,
                      image.absent_categories, image.partial_categories, image.video, image.frame,
                      image.crowd_index, image.time});
  }
  return images;
}

bool Annotations::contains(const Id& image_id) const {
  return shared_->table.image_ids.find(image_id) != kNone;
}

std::vector<Category> Annotations::categories() const {
  const Table& table = shared_->table;
  std::vector<Category> categories;
  for (size_t i = 0; i < table.categories.size(); ++i) {
    if (table.category_ids[i] == detail::kClassless) continue;
    categories.push_back(
        {table.category_ids[i], table.categories[i].name, table.categories[i].group});
  }
  std::sort(categories.begin(), categories.end(),
            [](const Category& a, const Category& b) { return a.id < b.id; });
  return categories;
}

Rows Annotations::rows() const {
  Rows all;
  all.shared_ = shared_;
  all.rows_.resize(size());
  std::iota(all.rows_.begin(), all.rows_.end(), 0);
  return all;
}

Rows Annotations::operator[](const Id& image_id) const {
  const Table& table = shared_->table;
  const uint32_t image = table.image_ids.find(image_id);
  if (image == kNone) {
    detail::fail("{}: there is no image {}{}", table.source, detail::show(image_id),
                 hint_about_type(table.image_ids, image_id));
  }
  const std::scoped_lock lock(shared_->mutex);
  if (!shared_->by_image) {
    std::vector<uint32_t> itself(table.images.size());
    std::iota(itself.begin(), itself.end(), 0);
    shared_->by_image.emplace(table.image, itself, itself.size());
  }
  const std::span<const uint32_t> rows = (*shared_->by_image)[image];
  Rows one;
  one.shared_ = shared_;
  one.rows_.assign(rows.begin(), rows.end());
  return one;
}

const std::vector<std::string>& Annotations::warnings() const { return shared_->table.warnings; }
const std::vector<std::string>& Annotations::notes() const { return shared_->table.notes; }

Table Annotations::selected(const Selection& selection, bool is_truth) const {
  const Table& all = shared_->table;
  if (selection.min_score && is_truth)
    detail::fail("{}: ground truth has no scores; leave out min_score", all.source);
  if (selection.min_score && std::isnan(*selection.min_score))
    detail::fail("min_score is nan; give a number");
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < all.size(); ++row) {
    if (!selection.min_score || all.score[row] >= *selection.min_score) rows.push_back(row);
  }
  Table table = all.gather(rows);
  if (selection.image_ids)
    table.rename_images(
        keeping(*selection.image_ids, all.image_ids, "image", is_truth, all.source));
  if (selection.category_ids) {
    table.rename_categories(
        keeping(*selection.category_ids, all.category_ids, "category", is_truth, all.source));
  }
  return table;
}

GroundTruth::GroundTruth(const std::vector<Category>& categories)
    : Annotations("ground truth"), categories_given_(!categories.empty()) {
  for (const Category& category : categories)
    Table::for_writing(*this).list_category(category.id) = {true, category.name,
                                                            category.frequency};
}

void GroundTruth::add(const LabelledImage& image, const Instances& objects) {
  if (contains(image.id)) {
    detail::fail("ground truth: image {} was added before; give all of its objects in one call",
                 detail::show(image.id));
  }
  detail::Table rows = detail::table_from({&image.id, 1}, objects, detail::Side::kTruth);
  rows.images[0] = {true,
                    image.width,
                    image.height,
                    image.file_name,
                    image.neg_category_ids,
                    image.not_exhaustive_category_ids,
                    0,
                    image.video,
                    image.frame};
  rows.images[0].crowd_index = image.crowd_index;
  rows.images[0].time = image.time;
  for (size_t row = 0; row < rows.size(); ++row) {
    const Id category = rows.category_ids[rows.category[row]];
    if (Table::of(*this).category_ids.find(category) != detail::kNone) continue;
    if (categories_given_)
      detail::fail("{}: that category is not among those given; add it to them", rows.where(row));
    rows.list_category(category);
  }
  append_rows(Table::for_writing(*this), std::move(rows));
}

GroundTruth GroundTruth::select(const Selection& selection) const {
  GroundTruth chosen = selected(selection, true).into_truth();
  chosen.categories_given_ = categories_given_;
  return chosen;
}

Detections::Detections() : Annotations("detections") {}

void Detections::add(const Id& image_id, const Instances& found) {
  Table rows = detail::table_from({&image_id, 1}, found, detail::Side::kDetections);
  append_rows(Table::for_writing(*this), std::move(rows));
}

Detections Detections::select(const Selection& selection) const {
  return selected(selection, false).into_detections();
}

const Table& Table::of(const Annotations& annotations) { return annotations.shared_->table; }

Table& Table::for_writing(Annotations& annotations) {
  std::shared_ptr<SharedTable>& shared = annotations.shared_;
  if (!is_unshared(shared)) shared = std::make_shared<SharedTable>(shared->table);
  shared->by_image.reset();
  return shared->table;
}

GroundTruth Table::into_truth() && {
  GroundTruth truth;
  for_writing(truth) = std::move(*this);
  return truth;
}

Detections Table::into_detections() && {
  Detections found;
  for_writing(found) = std::move(*this);
  return found;
}

}  // namespace boresight
