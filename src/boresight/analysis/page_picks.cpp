#include "boresight/analysis/page_picks.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace boresight::detail {

std::vector<uint32_t> pick_rows(const PageRows& page, std::span<const uint32_t> slice_of,
                                const std::vector<bool>& can_show, size_t count) {
  enum List : uint32_t { kOfKind, kOfClass, kOfBoth, kOfPair, kOfSlice, kOfChange, kOfClassChange };
  constexpr double kLast = std::numeric_limits<double>::infinity();
  std::map<std::array<uint32_t, 3>, std::vector<uint32_t>> lists;
  std::vector<double> turns(page.rows.size(), kLast);
  const uint32_t end = page.draw_maps ? page.first_object : page.first_rival;
  for (uint32_t i = 0; i < end; ++i) {
    const PageRow& row = page.rows[i];
    const bool is_kept = row.score >= page.threshold;
    const bool is_mistake = row.kind == kObjectRow ? !is_kept : row.kind < kHitRow && is_kept;
    if (!is_mistake || !can_show[row.image]) continue;
    const uint32_t is_object = row.kind == kObjectRow ? 1 : 0;
    lists[{kOfKind, row.kind, 0}].push_back(i);
    lists[{kOfClass, row.category, is_object}].push_back(i);
    lists[{kOfBoth, row.category, row.kind}].push_back(i);
    if (row.kind == kWrongClass)
      lists[{kOfPair, row.category, page.rows[page.first_object + row.object].category}].push_back(
          i);
    if (!slice_of.empty()) lists[{kOfSlice, slice_of[row.image], is_object}].push_back(i);
  }
  for (const auto& [row, kind, score] : page.changes.value_or(std::vector<RowChange>())) {
    if (!can_show[page.rows[row].image]) continue;
    lists[{kOfChange, kind, 0}].push_back(row);
    lists[{kOfClassChange, page.rows[row].category, kind}].push_back(row);
  }
  for (const auto& [key, rows] : lists) {
    const double step = 1 / std::sqrt(static_cast<double>(rows.size()));
    for (size_t rank = 0; rank < rows.size(); ++rank)
      turns[rows[rank]] = std::min(turns[rows[rank]], static_cast<double>(rank + 1) * step);
  }

  std::vector<uint32_t> picks;
  for (uint32_t i = 0; i < turns.size(); ++i) {
    if (turns[i] < kLast) picks.push_back(i);
  }
  std::ranges::stable_sort(picks, {}, [&](uint32_t row) { return turns[row]; });
  for (uint32_t i = 0; i < page.first_object && picks.size() < count; ++i) {
    if (turns[i] == kLast && can_show[page.rows[i].image]) picks.push_back(i);
  }
  picks.resize(std::min(picks.size(), count));
  return picks;
}

}  // namespace boresight::detail
