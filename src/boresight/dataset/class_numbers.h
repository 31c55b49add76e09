// Which category a number or a name in the results means.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

/// The one rule from a class index to a category: the table's category for each index from 0. They
/// are the listed ones in order of id, unless the ids are indices already; a gap in those is kNone.
[[nodiscard]] std::vector<uint32_t> categories_by_index(const Table& truth);

/// What results' categories mean under one choice of the setting result_classes.
class ClassLookup {
 public:
  /// `mode` is "index", "index1" or "name"; any other means ids. Throws InvalidInput if names
  /// repeat among the categories that have objects.
  ClassLookup(const Table& truth, std::string_view mode);
  ClassLookup() = default;

  [[nodiscard]] bool by_id() const { return by_id_; }
  /// The category of `truth`, which must be the same table, or kNone.
  [[nodiscard]] uint32_t find(const Table& truth, const Id& given) const;

 private:
  bool by_id_ = true;
  IdIndex keys_;
  std::vector<uint32_t> categories_;
};

/// The one of `objects` that `box` overlaps most, with an IoU of at least a half; or kNone.
[[nodiscard]] uint32_t object_under(const Box& box, const Table& truth,
                                    std::span<const uint32_t> objects);

/// Gives results of another format the ground truth's category ids: by name where they have names,
/// and else as indices. Results whose classes count from another number than their format's do are
/// renumbered where that is certain, and get a warning either way. Their images and units must be
/// the ground truth's already.
void align_classes(Table& found, const Table& truth);

/// Category ids that are the names of the ground truth's categories become their ids.
void align_class_names(Table& found, const Table& truth);

/// For a table whose category ids are names: numbers them from 1, in the order of `names` as
/// read_class_names takes it, or else alphabetically.
void number_classes(Table& table, const std::string& names);

}  // namespace boresight::detail
