// Gives results the ground truth's ids, where one of the two has only names to go by.
#pragma once

#include <functional>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// `new_id(index)` is called for each before anything changes. Those given one id become one.
void rename_images(Table& table, const std::function<Id(size_t)>& new_id);
void rename_categories(Table& table, const std::function<Id(size_t)>& new_id);

/// All of the steps below that `found` needs, and its fractions as pixels. Between two COCO files
/// that agree on their images' names, nothing changes. With `keep_classes`, nor do its classes.
void align_results(Table& found, const Table& truth, bool keep_classes);

/// An image is found by its name, as NameIndex does, and takes its size from the ground truth. It
/// is found by its id only if no name says otherwise. Throws InvalidInput for one that is unknown
/// or ambiguous.
void align_images(Table& found, const Table& truth);

/// Whether results that each name their file, as Ultralytics' do, name one that is not their id's.
[[nodiscard]] bool names_contradict_ids(const Table& found, const Table& truth);

/// Scales a table from fractions to pixels. False, with nothing changed, if no image with rows has
/// a size. Throws InvalidInput, ending in `advice`, if only some have.
bool scale_if_measured(Table& table, std::string_view advice);

/// Likewise for results, but throws if no image has a size.
void require_pixels(Table& found);

/// The warning of results that stay in fractions until they meet ground truth.
[[nodiscard]] std::string fractions_warning(const Table& found);

}  // namespace boresight::detail
