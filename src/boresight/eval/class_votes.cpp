#include "boresight/eval/class_votes.h"

#include <algorithm>

#include "boresight/core/text.h"

namespace boresight::detail {

ClassVotes& ClassVotes::operator+=(const ClassVotes& other) {
  for (const auto count : {&ClassVotes::pairs, &ClassVotes::as_id, &ClassVotes::as_index,
                           &ClassVotes::as_index1, &ClassVotes::one_below})
    this->*count += other.*count;
  return *this;
}

ClassVotes vote_on_classes(const Table& found, const RowGroups& rows,
                           std::span<const uint32_t> image_slot, const Truth& truth) {
  constexpr size_t kFewRows = 4;
  constexpr size_t kRowsSeen = 16;
  ClassVotes votes;
  if (found.score.empty()) return votes;
  for (size_t image = 0; image < image_slot.size(); ++image) {
    if (image + 2 < image_slot.size()) truth.prefetch(image_slot[image + 2]);
    if (image_slot[image] >= truth.catalog.images.size()) continue;
    std::span<const uint32_t> asked = rows[image].first(std::min(rows[image].size(), kRowsSeen));
    if (asked.size() > kFewRows)
      asked = {
          &*std::ranges::max_element(asked, {}, [&](uint32_t row) { return found.score[row]; }), 1};
    for (const uint32_t row : asked) {
      const Id& id = found.category_ids[found.category[row]];
      const uint32_t object =
          object_under(found.xywh(row), truth.table, truth.objects[image_slot[image]]);
      if (object == kNone || !id.is_integer()) continue;
      const uint32_t category = truth.table.category[object];
      const Id& true_id = truth.table.category_ids[category];
      const int64_t index = truth.category_index[category];
      ++votes.pairs;
      votes.as_id += id == true_id ? 1 : 0;
      votes.as_index += id.integer() == index ? 1 : 0;
      votes.as_index1 += id.integer() == index + 1 ? 1 : 0;
      votes.one_below += true_id.integer() > 0 && id.integer() == true_id.integer() - 1 ? 1 : 0;
    }
  }
  return votes;
}

std::optional<std::string> explain_votes(const ClassVotes& votes) {
  const size_t most = std::max({votes.as_index, votes.as_index1, votes.one_below});
  if (most < 2 || 2 * most <= votes.pairs || most <= 4 * votes.as_id) return std::nullopt;
  const auto [reading, fix] =
      most == votes.as_index    ? std::pair("indices from 0", "pass `result_classes=\"index\"`")
      : most == votes.as_index1 ? std::pair("indices from 1", "pass `result_classes=\"index1\"`")
                                : std::pair("one too low", "add 1 to each");
  return str(
      "Of {} that lie on an object, {} have its category, but {} would if the results' category "
      "ids were {}. They are scored as given; if they are {}, {}.",
      counted(votes.pairs, "confident detection"), votes.as_id, most, reading, reading, fix);
}

}  // namespace boresight::detail
