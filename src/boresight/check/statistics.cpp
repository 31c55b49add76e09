#include "boresight/check/statistics.h"

#include <algorithm>
#include <map>
#include <set>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

class ContentCounter {
 public:
  ContentCounter(size_t splits, DatasetCheck& result)
      : splits_(splits), result_(result), all_(result.statistics) {}

  void add(const CheckedSplit& split) {
    const Table& truth = split.truth;
    const std::vector<size_t> class_of = number_classes_of(truth);
    const size_t place = all_.splits.size();
    std::vector<bool> occupied(truth.images.size());
    std::vector<std::pair<size_t, uint32_t>> sightings;  // Of a class in an image.
    for (size_t row = 0; row < truth.size(); ++row) {
      ClassCounts& counts = all_.classes[class_of[truth.category[row]]];
      ++counts.objects;
      ++counts.objects_by_split[place];
      sightings.emplace_back(class_of[truth.category[row]], truth.image[row]);
      occupied[truth.image[row]] = true;
      const double area = truth.area_of(row);
      if (!truth.in_fractions && area > 0)
        ++all_.object_sizes[area < 32 * 32 ? 0 : area < 96 * 96 ? 1 : 2];
    }
    std::ranges::sort(sightings);
    sightings.erase(std::unique(sightings.begin(), sightings.end()), sightings.end());
    for (const auto& [number, image] : sightings) ++all_.classes[number].images;
    SplitCounts counts{split.name, 0, truth.size()};
    for (size_t i = 0; i < truth.images.size(); ++i) {
      const ImageInfo& image = truth.images[i];
      if (!image.listed) continue;
      ++counts.images;
      counts.images_without_objects += occupied[i] ? 0 : 1;
      if (image.width > 0) ++sizes_[{image.width, image.height}];
    }
    all_.images += counts.images;
    all_.objects += counts.objects;
    all_.splits.push_back(counts);
  }

  void finish() {
    for (const auto& [size, count] : sizes_)
      all_.image_sizes.push_back({{size.first, size.second}, count});
    std::ranges::stable_sort(all_.image_sizes, std::greater(),
                             [](const auto& one) { return one.second; });
    for (size_t i = 0; i < all_.classes.size(); ++i) {
      if (all_.classes[i].objects > 0) continue;
      result_.problems[kEmptyClass].push_back(
          {str("{}: the class {} has no object", sources_[i], quote(all_.classes[i].name))});
    }
    for (size_t split = 0; split < splits_; ++split) {
      if (all_.splits[split].objects == 0) {
        result_.warnings.push_back(
            str("The split {} has no labelled object.", quote(all_.splits[split].name)));
        continue;
      }
      const auto lacks = [&](const ClassCounts& one) {
        return one.objects > 0 && one.objects_by_split[split] == 0;
      };
      const auto first = std::ranges::find_if(all_.classes, lacks);
      if (first == all_.classes.end()) continue;
      result_.warnings.push_back(
          str("The split {} has no object of {} that another split has, such as {}.",
              quote(all_.splits[split].name),
              counted(std::ranges::count_if(all_.classes, lacks), "class", "classes"),
              quote(first->name)));
    }
  }

 private:
  // A place in the statistics for each of the table's categories, which come in order of id.
  std::vector<size_t> number_classes_of(const Table& truth) {
    std::vector<Id> ids = truth.category_ids.ids();
    std::ranges::sort(ids);
    std::vector<size_t> numbers(ids.size());
    for (const Id& id : ids) {
      const uint32_t category = truth.category_ids.find(id);
      const std::string& given = truth.categories[category].name;
      const std::string name = given.empty() ? id.str() : given;
      const auto [known, is_new] = number_of_name_.try_emplace(name, all_.classes.size());
      numbers[category] = known->second;
      if (!is_new) continue;
      all_.classes.push_back({.name = name, .objects_by_split = std::vector<size_t>(splits_)});
      sources_.push_back(truth.source);
    }
    return numbers;
  }

  size_t splits_;
  DatasetCheck& result_;
  DatasetStatistics& all_;
  std::map<std::string, size_t> number_of_name_;
  std::vector<std::string> sources_;  // Where each class was first met.
  std::map<std::pair<int, int>, size_t> sizes_;
};

}  // namespace

void count_contents(std::span<const CheckedSplit> splits, DatasetCheck& result) {
  ContentCounter counter(splits.size(), result);
  for (const CheckedSplit& split : splits) counter.add(split);
  counter.finish();
}

}  // namespace boresight::detail
