#include "boresight/dataset/renumbering.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

struct Numbering {
  std::string description;
  std::string advice;  // Empty if no setting says it.
  std::function<int64_t(int64_t)> renumber;
};

// The index of one of COCO's 80 ids, which run from 1 to 90; or -1.
int64_t coco_index(int64_t id) {
  constexpr int64_t kGaps[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
  if (id < 1 || id > 90 || std::ranges::count(kGaps, id) > 0) return -1;
  return id - 1 - std::ranges::count_if(kGaps, [&](int64_t gap) { return gap < id; });
}

// For each of the best detections that lies on an object: its class, and the object's category.
std::vector<std::pair<int64_t, uint32_t>> classes_on_objects(const Table& found,
                                                             const Table& truth) {
  constexpr size_t kBestInImage = 10;
  std::vector<uint32_t> itself(truth.images.size());
  std::iota(itself.begin(), itself.end(), 0);
  std::vector<uint32_t> in_truth;
  for (const Id& id : found.image_ids.ids()) in_truth.push_back(truth.image_ids.find(id));
  const RowGroups objects(truth.image, itself, itself.size());
  const RowGroups detections(found.image, in_truth, itself.size());
  std::vector<std::pair<int64_t, uint32_t>> pairs;
  MaskCodec codec;
  for (size_t image = 0; image < itself.size(); ++image) {
    std::vector<uint32_t> rows(detections[image].begin(), detections[image].end());
    std::ranges::stable_sort(rows, std::greater(), [&](uint32_t row) { return found.score[row]; });
    rows.resize(std::min(rows.size(), kBestInImage));
    for (const uint32_t row : rows) {
      const uint32_t object = object_under(shown_box(found, row, codec), truth, objects[image]);
      if (object != kNone)
        pairs.emplace_back(found.category_ids[found.category[row]].integer(),
                           truth.category[object]);
    }
  }
  return pairs;
}

}  // namespace

void renumber_if_certain(Table& found, const Table& truth, int64_t first,
                         const std::function<uint32_t(int64_t)>& meaning) {
  const std::vector<Id>& ids = found.category_ids.ids();
  if (ids.empty() || (first != 0 && first != 1) || !std::ranges::all_of(ids, &Id::is_integer))
    return;
  std::vector<Numbering> others = {
      {first == 0 ? "count from 1" : "count from 0",
       first == 0 ? "`result_classes=\"index1\"`" : "`result_classes=\"index\"`",
       [first](int64_t id) { return std::clamp<int64_t>(id, -2, INT32_MAX) + 2 * first - 1; }}};
  if (truth.categories.size() == 80 && truth.classes_are_indices)
    others.push_back({"are COCO's ids, from 1 to 90", {}, coco_index});
  const auto all_known = [&](const auto& renumber) {
    return std::ranges::all_of(
        ids, [&](const Id& id) { return meaning(renumber(id.integer())) != kNone; });
  };
  std::erase_if(others, [&](const Numbering& other) { return !all_known(other.renumber); });
  if (others.empty()) return;

  const auto pairs = classes_on_objects(found, truth);
  const auto votes_for = [&](const auto& renumber) -> size_t {
    return std::ranges::count_if(
        pairs, [&](const auto& pair) { return meaning(renumber(pair.first)) == pair.second; });
  };
  const Numbering& best = *std::ranges::max_element(
      others, {}, [&](const Numbering& other) { return votes_for(other.renumber); });
  const size_t votes = votes_for(best.renumber);
  const size_t against = votes_for(std::identity());
  // A class that does not exist as it stands is evidence too.
  const bool out_of_range = !all_known(std::identity());
  const std::string evidence =
      str("of {} that lie on an object, {} then have its class, and {} otherwise",
          counted(pairs.size(), "detection"), votes, against);
  if (votes >= (out_of_range ? 1 : 3) && votes > 4 * against) {
    found.warnings.push_back(
        str("{}: its classes {}, and are read so: {}.{}", found.source, best.description, evidence,
            best.advice.empty() ? "" : str(" To say so yourself, pass {}.", best.advice)));
    rename_categories(found, [&](size_t i) { return Id(best.renumber(ids[i].integer())); });
    return;
  }
  const uint32_t lowest = meaning(first);
  const bool never_lowest = first == 0 && lowest != kNone && truth.categories_in_use()[lowest];
  if (!others[0].advice.empty() && (votes > against || (against == 0 && never_lowest))) {
    found.warnings.push_back(
        str("{}: its classes are taken as they are, but they may {}: {}. If so, pass {}.",
            found.source, others[0].description, evidence, others[0].advice));
  }
}

}  // namespace boresight::detail
