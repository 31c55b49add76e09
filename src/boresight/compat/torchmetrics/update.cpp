#include "boresight/compat/torchmetrics/update.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "boresight/compat/torchmetrics/state.h"
#include "boresight/metrics/grid_matcher.h"

namespace boresight::detail::torchmetrics {
namespace {

// Every row of `found`, with each image's by falling score and ties in input order.
std::vector<uint32_t> rows_by_score(const Table& found, std::span<const uint32_t> counts) {
  std::vector<uint32_t> rows(found.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto higher = [&](uint32_t a, uint32_t b) { return found.score[a] > found.score[b]; };
  auto first = rows.begin();
  for (const uint32_t count : counts) {
    if (!std::is_sorted(first, first + count, higher))
      std::stable_sort(first, first + count, higher);
    first += count;
  }
  return rows;
}

// One pass over a batch.
class PassWriter {
 public:
  PassWriter(const Truth& truth, const Options& options, const Pass& pass)
      : truth_(truth),
        grid_(options.grid),
        matcher_(truth, grid_, similarity(pass), kCrowd),
        builder_(words_for(grid_.lanes())),
        ious_(options.extended_summary && pass.headline ? similarity(pass) : nullptr) {}

  void write(const ImageInput& image, ByteWriter& out) {
    matcher_.match(image, builder_);
    const ImageMatches matches = builder_.finish(image.slot, arena_);
    detections_.assign(matches.detections.begin(), matches.detections.end());
    objects_.assign(matches.objects.begin(), matches.objects.end());
    arena_.recycle();
    rename_categories(detections_, objects_, words_for(grid_.lanes()),
                      [&](uint32_t slot) { return static_cast<uint32_t>(label_of(slot)); });
    out.numbers<uint64_t>(detections_);
    out.numbers<uint64_t>(objects_);
    if (ious_) write_ious(image, out);
  }

 private:
  [[nodiscard]] std::unique_ptr<Similarity> similarity(const Pass& pass) const {
    return pass.masks ? mask_similarity(truth_.table) : box_similarity(truth_.table);
  }

  [[nodiscard]] int32_t label_of(uint32_t slot) const {
    return static_cast<int32_t>(truth_.catalog.categories[slot].id.integer());
  }

  void write_ious(const ImageInput& image, ByteWriter& out) {
    struct Cell {
      std::vector<uint32_t> detections, objects;
    };
    std::map<uint32_t, Cell> cells;
    for (const uint32_t row : image.objects) cells[truth_.category_of(row)].objects.push_back(row);
    for (const uint32_t row : image.by_score) {
      const auto cell = cells.find(image.category_of(row));
      if (cell != cells.end() && cell->second.detections.size() < grid_.caps.back())
        cell->second.detections.push_back(row);
    }
    std::erase_if(cells, [](const auto& entry) { return entry.second.detections.empty(); });
    out.number<uint64_t>(cells.size());
    for (const auto& [slot, cell] : cells) {
      std::vector<Pair> pairs;
      ious_->find(image, cell.detections, cell.objects, std::numeric_limits<double>::min(), pairs);
      std::vector<float> matrix(cell.detections.size() * cell.objects.size());
      for (const Pair& pair : pairs)
        matrix[pair.detection * cell.objects.size() + pair.object] = pair.similarity;
      out.number(label_of(slot));
      out.number<uint32_t>(cell.objects.size());
      out.numbers<float>(matrix);
    }
  }

  const Truth& truth_;
  const Grid& grid_;
  GridMatcher matcher_;
  MatchesBuilder builder_;
  std::unique_ptr<Similarity> ious_;  // Null unless they are kept.
  Arena arena_;
  std::vector<uint64_t> detections_, objects_;
};

}  // namespace

std::string match_batch(const Batch& batch, const Options& options) {
  auto [found, objects] = tables_of(batch);
  Matches matches;
  for (const Id& label : objects.category_ids.ids()) matches.labels.push_back(label.integer());

  const std::vector<uint32_t>& counts = batch.preds.counts;
  const std::vector<uint32_t> by_score = rows_by_score(found, counts);
  std::vector<uint32_t> rows(found.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<ByteWriter> records(counts.size());
  for (const Pass& pass : options.passes()) {
    if (pass.merged) {
      for (Table* table : {&found, &objects})
        table->rename_categories([](const Id&) { return Id(0); });
    }
    found.area.clear();
    if (pass.masks) {
      for (const StoredMask& mask : found.mask) found.area.push_back(mask.area);
    }
    const Truth truth(objects, {}, 1);
    std::vector<uint32_t> slots;
    for (const Id& label : found.category_ids.ids())
      slots.push_back(truth.category_slot[truth.table.category_ids.find(label)]);
    PassWriter writer(truth, options, pass);
    for (uint32_t image = 0, first = 0; image < counts.size(); first += counts[image++]) {
      writer.write({image, truth.image(image), truth.objects[image], found,
                    std::span(rows).subspan(first, counts[image]),
                    std::span(by_score).subspan(first, counts[image]), slots},
                   records[image]);
    }
  }
  for (const ByteWriter& record : records) matches.images.emplace_back(record.bytes);
  return write_matches(matches, options);
}

}  // namespace boresight::detail::torchmetrics
