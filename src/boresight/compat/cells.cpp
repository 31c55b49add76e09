#include "boresight/compat/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace boresight::detail {
namespace {

std::optional<size_t> best_object(const CellInput& cell, const double* ious,
                                  const double* detection_of, double to_beat) {
  std::optional<size_t> best;
  for (size_t o = 0; o < cell.objects.size(); ++o) {
    const CellInput::Object& object = cell.objects[o];
    if (best && object.ignored && !cell.objects[*best].ignored) break;
    const bool taken = detection_of[o] > 0 && !object.crowd;
    if (taken || ious[object.column] < to_beat) continue;
    to_beat = ious[object.column];
    best = o;
  }
  return best;
}

}  // namespace

CellMatches match_cell(const CellInput& cell, std::span<const double> thresholds) {
  CellMatches out{.detection_of = std::vector<double>(thresholds.size() * cell.objects.size())};
  double* detection_of = out.detection_of.data();
  for (const double threshold : thresholds) {
    for (size_t d = 0; d < cell.found.size(); ++d) {
      const std::optional<size_t> best =
          cell.ious.empty() ? std::nullopt
                            : best_object(cell, &cell.ious[d * cell.columns], detection_of,
                                          std::min(threshold, 1 - 1e-10));
      const CellInput::Object object = best ? cell.objects[*best] : CellInput::Object{};
      if (best) detection_of[*best] = cell.found[d].id;
      out.object_of.push_back(object.id);
      out.ignored.push_back(object.ignored || (object.id == 0 && cell.found[d].out_of_range));
    }
    detection_of += cell.objects.size();
  }
  return out;
}

double sample_curve(const RankedOutcomes& ranked, std::span<const double> recall_thresholds,
                    std::vector<double>& precision, std::vector<double>& scores) {
  const size_t count = ranked.scores.size();
  std::vector<double> recall_at(count);
  std::vector<double> precision_at(count);
  double hits = 0;
  double claimed = 0;
  for (size_t i = 0; i < count; ++i) {
    claimed += ranked.ignored[i] == 0 ? 1 : 0;
    hits += ranked.ignored[i] == 0 && ranked.matched[i] != 0 ? 1 : 0;
    recall_at[i] = hits / static_cast<double>(ranked.objects);
    precision_at[i] = hits / (claimed + 0x1p-52);
  }
  for (size_t i = count; i-- > 1;)
    precision_at[i - 1] = std::max(precision_at[i - 1], precision_at[i]);
  bool ended = false;
  for (const double wanted : recall_thresholds) {
    const size_t at =
        std::lower_bound(recall_at.begin(), recall_at.end(), wanted) - recall_at.begin();
    ended = ended || at == count || std::isnan(wanted);
    precision.push_back(ended ? 0 : precision_at[at]);
    scores.push_back(ended ? 0 : ranked.scores[at]);
  }
  return count == 0 ? 0 : recall_at.back();
}

std::vector<size_t> order_by_score(std::span<const double> scores) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return scores[a] > scores[b] || (std::isnan(scores[b]) && !std::isnan(scores[a]));
  });
  return order;
}

}  // namespace boresight::detail
