// Gives results the ground truth's ids, where one of the two formats has only names to go by.
#pragma once

#include <functional>
#include <map>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// `new_id(index)` is called for each before anything changes. Those given one id become one.
void rename_images(Table& table, const std::function<Id(size_t)>& new_id);
void rename_categories(Table& table, const std::function<Id(size_t)>& new_id);

/// "000139" is 139. Any other id stays as it is.
[[nodiscard]] Id as_number(const Id& id);

/// An image is found by its id, by the stem of its file's name, or by the number that either
/// spells, and takes its size from the ground truth. Throws InvalidInput for one that is unknown or
/// ambiguous.
void align_images(Table& found, const Table& truth);

/// Category ids that are the names of the ground truth's categories become their ids.
void align_class_names(Table& found, const Table& truth);

/// Class indices go by `names`; or if those are of no use, by the order of the ground truth's ids.
void align_class_indices(Table& found, const std::map<int64_t, std::string>& names,
                         const Table& truth);

}  // namespace boresight::detail
