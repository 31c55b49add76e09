#include "boresight/analysis/slices.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "boresight/analysis/bootstrap.h"
#include "boresight/analysis/resampled_scores.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_fields.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

FieldValues slice_values(const Evaluation& scored, std::span<const Id> images, const SliceBy& by) {
  if (by.values) {
    if (!by.attributes.empty()) fail("`by` holds the values themselves; leave out `attributes`");
    FieldValues values;
    for (const Id& id : images) {
      const auto found = by.values->find(id);
      values.push_back(found == by.values->end() ? "" : found->second);
    }
    return values;
  }
  if (by.key.empty()) fail("`by` is empty; give a field of the images, or \"folder\"");
  if (by.attributes.empty()) return image_field(scored.truth().table, images, by.key);
  return image_attribute(scored.has_truth() ? &scored.truth().table : nullptr, images,
                         by.attributes, by.key);
}

auto slice_order(const Slice& slice) {
  double number = 0;
  const bool is_number = parse_decimal(slice.value, number) && std::isfinite(number);
  return std::tuple(slice.value == kNoValue, !is_number, is_number ? number : 0);
}

// Such as "rain" and "Rain ", which a person typing meant as one value.
void warn_of_like_values(Slices& result) {
  std::map<std::string, const std::string*> first_spelling;
  for (const Slice& slice : result.slices) {
    std::string plain = lower_case(slice.value);
    plain.erase(plain.find_last_not_of(" \t.") + 1);
    std::erase_if(plain, [](char c) { return c == ' ' || c == '\t' || c == '_'; });
    const auto [first, is_new] = first_spelling.try_emplace(plain, &slice.value);
    if (is_new) continue;
    result.warnings.push_back(
        str("{} and {} are separate slices. If they mean the same, spell them alike.",
            quote(*first->second), quote(slice.value)));
    return;
  }
}

// The slices with their images, and no scores yet. `images` are in order of id.
Slices grouped(const Evaluation& scored, std::span<const Id> images, const SliceBy& by) {
  if (images.empty()) fail("there are no images to slice; add some first");
  const FieldValues values = slice_values(scored, images, by);
  std::map<std::string, std::vector<Id>> groups;
  for (size_t i = 0; i < images.size(); ++i)
    groups[values[i].empty() ? kNoValue : unicode_name(values[i])].push_back(images[i]);
  if (groups.size() > kMaxSlices) {
    fail(
        "{} has {} values, and there can be at most {} slices; group them in a column of "
        "`attributes`",
        quote(by.key), groups.size(), kMaxSlices);
  }
  Slices result{by.key};
  if (const auto none = groups.find(kNoValue); none != groups.end()) {
    if (groups.size() == 1)
      fail("no image has a value for {}; give one to some, such as image {}", quote(by.key),
           show(images[0]));
    result.warnings.push_back(str("There is no {} for {}, such as {}. They are the slice {}.",
                                  quote(by.key), counted(none->second.size(), "image"),
                                  show(none->second[0]), kNoValue));
  }
  for (auto& [value, ids] : groups) result.slices.push_back({value, std::move(ids)});
  std::ranges::stable_sort(result.slices, {}, slice_order);
  warn_of_like_values(result);
  return result;
}

void warn_of_small_slices(Slices& result, std::span<const size_t> units, const std::string& unit) {
  const auto is_few = [](size_t count) { return count < kFewUnits; };
  const auto first = std::ranges::find_if(units, is_few);
  if (first == units.end()) return;
  result.warnings.push_back(
      str("The intervals are too narrow in {} with fewer than {}, such as {}.",
          counted(std::ranges::count_if(units, is_few), "slice"), counted(kFewUnits, unit),
          quote(result.slices[first - units.begin()].value)));
}

}  // namespace
}  // namespace boresight::detail

namespace boresight {

Slices slices(const Evaluator& evaluator, const SliceBy& by, Missing missing) {
  using namespace detail;
  Evaluation& scored = Evaluation::of(evaluator);
  const auto lock = scored.lock();
  const GivenImages all(scored, missing);
  Slices result = grouped(scored, all.ids, by);
  const size_t each = result.slices.size() < scored.threads() ? scored.threads() : 1;
  parallel_for(result.slices.size(), scored.threads() / each, [&](size_t i, size_t) {
    Slice& slice = result.slices[i];
    slice.metrics = scores_of(scored, all.only(slice.images).images, each, true).metrics;
  });
  return result;
}

Slices slices(const Evaluator& evaluator, const SliceBy& by, const BootstrapOptions& options) {
  using namespace detail;
  const Sample whole(evaluator, options.missing);
  Slices result = grouped(Evaluation::of(evaluator), whole.matched().given.ids, by);
  std::vector<size_t> units;
  for (Slice& slice : result.slices) {
    Intervals own = intervals_of(Sample(whole, slice.images), options);
    slice.metrics = std::move(own.scores.metrics);
    slice.interval = std::move(own.interval);
    units.push_back(own.units);
  }
  warn_of_small_slices(result, units, whole.unit_name());
  return result;
}

Slices compare_slices(const Evaluator& a, const Evaluator& b, const SliceBy& by,
                      const BootstrapOptions& options) {
  using namespace detail;
  const Sample first(a, options.missing);
  const Sample second(b, options.missing);
  require_comparable(first, second);
  std::vector<Id> images;
  std::ranges::set_union(first.matched().given.ids, second.matched().given.ids,
                         std::back_inserter(images));
  Slices result = grouped(Evaluation::of(Evaluation::of(a).has_truth() ? a : b), images, by);
  std::vector<size_t> units;
  for (Slice& slice : result.slices) {
    Sample before(first, slice.images);
    Sample after(second, slice.images);
    before.keep_classes_of(after);
    after.keep_classes_of(before);
    const Bootstrap bootstrap({&before, &after}, options);
    slice.metrics = after.scores().metrics;
    slice.changes = metric_changes(before, after, bootstrap.run(), options.confidence,
                                   bootstrap.units().size());
    units.push_back(bootstrap.units().size());
  }
  warn_of_small_slices(result, units, first.unit_name());
  return result;
}

}  // namespace boresight
