#include "boresight/labels/labels.h"

#include "boresight/core/text.h"
#include "boresight/labels/instances.h"

namespace boresight {
namespace {

// Copies of the public classes share a table until one of them changes.
detail::Table& unshared(std::shared_ptr<detail::Table>& table) {
  if (table.use_count() > 1) table = std::make_shared<detail::Table>(*table);
  return *table;
}

std::shared_ptr<detail::Table> empty_table(const char* source) {
  return std::make_shared<detail::Table>(detail::Table{.source = source, .row_noun = "row"});
}

}  // namespace

GroundTruth::GroundTruth(const std::vector<Category>& categories)
    : table_(empty_table("ground truth")), categories_given_(!categories.empty()) {
  for (const Category& category : categories)
    table_->list_category(category.id) = {true, category.name, category.frequency};
}

void GroundTruth::add(const LabelledImage& image, const Instances& objects) {
  if (table_->image_ids.find(image.id) != detail::kNone) {
    detail::fail("ground truth: image {} was added before; give all of its objects in one call",
                 detail::show(image.id));
  }
  detail::Table rows = detail::table_from({&image.id, 1}, objects, detail::Side::kTruth);
  rows.images[0] = {true,
                    image.width,
                    image.height,
                    image.file_name,
                    image.neg_category_ids,
                    image.not_exhaustive_category_ids};
  for (size_t row = 0; row < rows.size(); ++row) {
    const Id category = rows.category_ids[rows.category[row]];
    if (table_->category_ids.find(category) != detail::kNone) continue;
    if (categories_given_)
      detail::fail("{}: that category is not among those given; add it to them", rows.where(row));
    rows.list_category(category);
  }
  append_rows(unshared(table_), std::move(rows));
}

size_t GroundTruth::size() const { return table_->size(); }

Detections::Detections() : table_(empty_table("detections")) {}

void Detections::add(const Id& image_id, const Instances& found) {
  detail::Table rows = detail::table_from({&image_id, 1}, found, detail::Side::kDetections);
  append_rows(unshared(table_), std::move(rows));
}

size_t Detections::size() const { return table_->size(); }

detail::Table& detail::Table::for_writing(Detections& found) { return unshared(found.table_); }

GroundTruth detail::Table::into_truth() && {
  GroundTruth truth;
  *truth.table_ = std::move(*this);
  return truth;
}

Detections detail::Table::into_detections() && {
  Detections found;
  *found.table_ = std::move(*this);
  return found;
}

}  // namespace boresight
