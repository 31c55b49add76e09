#include "boresight/segmentation/overlaps.h"

#include <algorithm>

#include "boresight/core/bytes.h"

namespace boresight::detail {
namespace {

// An open-addressed hash table. A cell without pixels is free.
class OverlapTable {
 public:
  void add(int32_t truth, int32_t predicted, uint64_t pixels) {
    const uint64_t key =
        uint64_t{static_cast<uint32_t>(truth)} << 32 | static_cast<uint32_t>(predicted);
    size_t at = key * 0x9E3779B97F4A7C15 >> shift_;
    for (; cells_[at].pixels != 0; at = (at + 1) & (cells_.size() - 1)) {
      if (cells_[at].truth == truth && cells_[at].predicted == predicted) {
        cells_[at].pixels += pixels;
        return;
      }
    }
    cells_[at] = {truth, predicted, pixels};
    if (++used_ > cells_.size() / 4) grow();
  }

  [[nodiscard]] std::vector<Overlap> cells() const {
    std::vector<Overlap> filled;
    filled.reserve(used_);
    for (const Overlap& cell : cells_) {
      if (cell.pixels != 0) filled.push_back(cell);
    }
    return filled;
  }

 private:
  [[gnu::noinline]] void grow() {
    const std::vector<Overlap> filled = cells();
    cells_.assign(2 * cells_.size(), {});
    --shift_;
    used_ = 0;
    for (const Overlap& cell : filled) add(cell.truth, cell.predicted, cell.pixels);
  }

  std::vector<Overlap> cells_ = std::vector<Overlap>(512);
  int shift_ = 64 - 9;
  size_t used_ = 0;
};

}  // namespace

std::vector<Overlap> count_overlaps(const LabelMap& truth, const LabelMap& predicted) {
  OverlapTable table;
  const auto width = static_cast<uint32_t>(truth.width());
  const LabelRun* found = predicted.runs.data();
  const LabelRun* const last = truth.runs.data() + truth.runs.size();
  uint32_t x = 0;
  for (const LabelRun* run = truth.runs.data(); run != last;) {
    const uint32_t end = std::min(run->end, found->end);
    table.add(run->label, found->label, end - x);
    x = end == width ? 0 : end;
    run += run->end == end ? 1 : 0;
    found += found->end == end ? 1 : 0;
  }
  std::vector<Overlap> overlaps = table.cells();
  std::sort(overlaps.begin(), overlaps.end(), [](const Overlap& a, const Overlap& b) {
    return a.truth != b.truth ? a.truth < b.truth : a.predicted < b.predicted;
  });
  return overlaps;
}

uint64_t digest_of_truth(const std::vector<Overlap>& overlaps) {
  std::vector<Overlap> totals;
  for (const Overlap& cell : overlaps) {
    if (totals.empty() || totals.back().truth != cell.truth) totals.push_back({cell.truth, 0, 0});
    totals.back().pixels += cell.pixels;
  }
  return checksum(bytes_of<Overlap>(totals));
}

}  // namespace boresight::detail
