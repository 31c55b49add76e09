// The table behind the public classes. Their copies share it until one of them changes.
#pragma once

#include <mutex>
#include <optional>

#include "boresight/labels/table.h"

namespace boresight::detail {

struct SharedTable {
  explicit SharedTable(Table rows) : table(std::move(rows)) {}

  Table table;
  /// The rows of each of the table's images. Built on first use, and dropped when the table
  /// changes.
  mutable std::optional<RowGroups> by_image;
  mutable std::mutex mutex;  ///< Guards `by_image`.

  /// What lies behind a Rows: a table, and the numbers of rows in it.
  [[nodiscard]] static std::pair<std::shared_ptr<const Table>, std::span<const uint32_t>> behind(
      const Rows& rows) {
    return {{rows.shared_, &rows.shared_->table}, rows.rows_};
  }
};

}  // namespace boresight::detail
