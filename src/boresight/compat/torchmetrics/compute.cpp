#include "boresight/compat/torchmetrics/compute.h"

#include <algorithm>
#include <cmath>

#include "boresight/compat/torchmetrics/state.h"
#include "boresight/core/text.h"

namespace boresight::detail::torchmetrics {
namespace {

constexpr size_t kHeadlineMetrics = 12;

// The slice that `map` is the mean of. With no cap of 100, pycocotools' is empty.
GridSlice map_slice(const Options& options) {
  const std::vector<uint32_t>& caps = options.grid.caps;
  if (options.faster) return {.cap = caps.size() - 1};
  const size_t cap = std::ranges::find(caps, 100) - caps.begin();
  return cap < caps.size() ? GridSlice{.cap = cap} : GridSlice{.threshold = std::nan("")};
}

std::vector<GridMetric> headline_metrics(const Options& options) {
  const Grid& grid = options.grid;
  const size_t last = grid.caps.size() - 1;
  std::vector<GridMetric> metrics = {{"map", true, map_slice(options)},
                                     {"map_50", true, {0, last, 0.5}},
                                     {"map_75", true, {0, last, 0.75}}};
  for (size_t range = 1; range < grid.ranges.size(); ++range)
    metrics.push_back({"map_" + grid.ranges[range].name, true, {range, last}});
  for (size_t cap = 0; cap <= last; ++cap)
    metrics.push_back({str("mar_{}", grid.caps[cap]), false, {0, cap}});
  for (size_t range = 1; range < grid.ranges.size(); ++range)
    metrics.push_back({"mar_" + grid.ranges[range].name, false, {range, last}});
  return metrics;
}

// Each label's AP and AR, in turns.
void add_class_metrics(const Options& options, size_t labels, std::vector<GridMetric>& metrics) {
  for (uint32_t slot = 0; slot < labels; ++slot) {
    for (const bool is_precision : {true, false}) {
      GridSlice slice =
          is_precision ? map_slice(options) : GridSlice{.cap = options.grid.caps.size() - 1};
      slice.categories = {{slot}};
      metrics.push_back({"", is_precision, std::move(slice)});
    }
  }
}

// pycocotools adds an epsilon to each denominator, and faster-coco-eval does not. It is lost in
// rounding unless the denominator is 1.
Array without_epsilon(const Array& precision) {
  auto values = std::make_shared<Column<double>>(precision.values.size());
  std::ranges::replace_copy(precision.values, values->begin(), 1 / (1 + 0x1p-52), 1.0);
  return {precision.shape, *values, values};
}

// Every image's part of one pass.
class PassMatches {
 public:
  // Takes the next part of each record. `labels` gives the slots.
  PassMatches(std::span<ByteReader> records, std::span<const int32_t> labels, const Grid& grid)
      : matches_(records.size()) {
    IdIndex slots;
    for (const int32_t label : labels) slots.intern(int64_t{label});
    const size_t words = words_for(grid.lanes());
    for (size_t image = 0; image < records.size(); ++image) {
      const std::span detections = read_words(records[image], 2 + 2 * words);
      const std::span objects = read_words(records[image], 1 + words);
      rename_categories(detections, objects, words, [&](uint32_t label) {
        return slots.intern(int64_t{static_cast<int32_t>(label)});
      });
      records[image].require(slots.size() == labels.size());
      matches_[image].slot = image;
      matches_[image].detections = detections;
      matches_[image].objects = objects;
      images.push_back(&matches_[image]);
      any_detection |= !detections.empty();
      any_object |= !objects.empty();
    }
  }

  std::vector<const ImageMatches*> images;
  bool any_detection = false;
  bool any_object = false;

 private:
  std::span<uint64_t> read_words(ByteReader& in, size_t stride) {
    const std::string_view bytes = in.text();
    in.require(bytes.size() % (stride * sizeof(uint64_t)) == 0);
    const std::span words = arena_.allocate<uint64_t>(bytes.size() / sizeof(uint64_t));
    std::ranges::copy(bytes, reinterpret_cast<char*>(words.data()));
    return words;
  }

  Arena arena_;
  std::vector<ImageMatches> matches_;
};

std::vector<IouMatrix> read_ious(std::span<ByteReader> records) {
  std::vector<IouMatrix> ious;
  for (size_t image = 0; image < records.size(); ++image) {
    ByteReader& in = records[image];
    for (size_t left = in.count(); left > 0; --left) {
      ious.push_back({image, in.number<int32_t>(), in.number<uint32_t>(), in.numbers<float>()});
      in.require(ious.back().columns > 0 && ious.back().values.size() % ious.back().columns == 0);
    }
  }
  return ious;
}

}  // namespace

Results compute(std::span<const std::string_view> state, const Options& options, size_t threads) {
  const Matches matches = read_matches(state, options);
  Results results{matches.images.size(), matches.labels};
  std::vector<ByteReader> records;
  for (const std::string_view image : matches.images) records.emplace_back(image, kStateName);

  for (const Pass& pass : options.passes()) {
    ShapeResults& out = pass.masks ? results.masks : results.boxes;
    const std::vector<int32_t> labels = pass.merged ? std::vector{0} : matches.labels;
    const PassMatches own(records, labels, options.grid);
    results.blank = records.empty() || (!options.boxes && !(own.any_detection && own.any_object));

    std::vector<GridMetric> metrics;
    if (pass.headline) metrics = headline_metrics(options);
    if (options.class_metrics && !pass.merged) add_class_metrics(options, labels.size(), metrics);
    std::vector<Metric> values =
        grid_metrics(metrics, own.images, labels.size(), options.grid, threads);
    for (size_t i = 0; i < values.size(); ++i) {
      const double value = results.blank ? -1 : values[i].value.value_or(-1);
      if (pass.headline && i < kHeadlineMetrics) {
        out.metrics.push_back({values[i].name, value});
      } else {
        (metrics[i].is_precision ? out.class_ap : out.class_ar).push_back(value);
      }
    }
    if (options.extended_summary && pass.headline) {
      out.ious = read_ious(records);
      out.curves = accumulate(own.images, labels.size(), options.grid, threads);
      if (options.faster) out.curves.precision = without_epsilon(out.curves.precision);
    }
  }
  return results;
}

}  // namespace boresight::detail::torchmetrics
