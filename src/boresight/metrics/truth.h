// Ground truth, ordered and indexed for scoring.
#pragma once

#include "boresight/core/settings.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/labels/table.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {

/// What a summary needs of the ground truth beside the matches. Saved state holds it whole.
struct Catalog {
  struct Class {
    Id id;
    std::string name;  ///< Unique, and never empty.
    std::string group;
  };

  std::vector<Id> images;         ///< Those that are scored, sorted. A "slot" is a place in here,
  std::vector<Class> categories;  ///< or in here.
  std::vector<std::string> warnings;
  bool in_pixels = false;  ///< Its boxes are not fractions of the image.
};

struct Truth {
  /// Completes `rows`, and applies the settings image_ids and category_ids.
  Truth(Table rows, const Settings& settings, size_t threads);

  Table table;
  Catalog catalog;
  std::vector<uint32_t> image_slot;     ///< For each of the table's images. kNone if not scored.
  std::vector<uint32_t> category_slot;  ///< Likewise.
  std::vector<uint32_t> table_image;    ///< For each slot, the table's image.
  std::vector<uint32_t> category_rank;  ///< For each slot, its place in the setting category_ids.
  RowGroups objects;                    ///< By image slot. They include unscored categories.
  ClassLookup result_classes;           ///< By the setting of that name.
  /// For each of the table's categories, the class index that means it. kNone if it is not listed.
  std::vector<uint32_t> category_index;

  [[nodiscard]] const ImageInfo& image(size_t slot) const {
    return table.images[table_image[slot]];
  }
  /// An image's objects lie anywhere in the table, so they are fetched ahead. Takes any slot.
  void prefetch(size_t slot) const;
  [[nodiscard]] ScoredObjects scored() const {
    return {table, table_image, objects, category_slot};
  }
  /// The category slot of one of the table's rows.
  [[nodiscard]] uint32_t category_of(size_t row) const {
    return category_slot[table.category[row]];
  }
};

}  // namespace boresight::detail
