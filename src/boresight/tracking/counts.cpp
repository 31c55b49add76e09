#include "boresight/tracking/counts.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/sum.h"

namespace boresight::detail {

void TrackingCounts::add(const TrackingCounts& other) {
  for (size_t a = 0; a < kAlphas; ++a) {
    for (const auto sum : {&AtAlpha::hits, &AtAlpha::iou, &AtAlpha::association,
                           &AtAlpha::association_recall, &AtAlpha::association_precision})
      hota[a].*sum += other.hota[a].*sum;
  }
  for (size_t i = 0; i < totals.size(); ++i) totals[i] += other.totals[i];
}

std::vector<Metric> TrackingCounts::metrics(size_t frames) const {
  constexpr bool kLowerIsBetter = false;
  const double objects = totals[kObjectBoxes];
  const double tracks = totals[kTrackBoxes];
  std::vector<Metric> list;
  const auto per = [](double sum, double count) { return sum / std::max(count, 1.0); };
  const auto count = [&](const char* name, double value, bool higher_is_better = true) {
    list.push_back({name, value, higher_is_better});
  };
  const auto ratio = [&](const char* name, double value, bool higher_is_better = true) {
    count(name, value, higher_is_better);
    if (objects == 0) list.back().value.reset();
  };

  constexpr std::array kHotaNames = {"HOTA",  "DetA",  "AssA", "DetRe", "DetPr",
                                     "AssRe", "AssPr", "LocA", "OWTA"};
  const auto hota_at = [&](const AtAlpha& at) {
    const double detection = per(at.hits, objects + tracks - at.hits);
    const double association = per(at.association, at.hits);
    return std::array{std::sqrt(detection * association),
                      detection,
                      association,
                      per(at.hits, objects),
                      per(at.hits, tracks),
                      per(at.association_recall, at.hits),
                      per(at.association_precision, at.hits),
                      at.hits == 0 ? 1 : at.iou / at.hits,
                      std::sqrt(per(at.hits, objects) * association)};
  };
  std::array<std::array<double, kAlphas>, kHotaNames.size()> curves;
  for (size_t a = 0; a < kAlphas; ++a) {
    const auto values = hota_at(hota[a]);
    for (size_t i = 0; i < values.size(); ++i) curves[i][a] = values[i];
  }
  for (size_t i = 0; i < curves.size(); ++i)
    ratio(kHotaNames[i], pairwise_sum(curves[i]) / kAlphas);
  const double loosest_hota = curves[0][0];
  const double loosest_localisation = curves[7][0];
  ratio("HOTA(0)", loosest_hota);
  ratio("LocA(0)", loosest_localisation);
  ratio("HOTALocA(0)", loosest_hota * loosest_localisation);

  const double hits = totals[kClearHits];
  const double false_positives = tracks - hits;
  const double switches = totals[kSwitches];
  const double ids = totals[kObjectIds];
  const double partly_tracked = ids - totals[kMostlyTracked] - totals[kMostlyLost];
  ratio("MOTA", per(hits - false_positives - switches, objects));
  ratio("MOTP", per(totals[kClearIou], hits));
  ratio("MODA", per(hits - false_positives, objects));
  ratio("CLR_Re", per(hits, objects));
  ratio("CLR_Pr", per(hits, tracks));
  ratio("CLR_F1", per(hits, 0.5 * (objects + tracks)));
  ratio("MTR", per(totals[kMostlyTracked], ids));
  ratio("PTR", per(partly_tracked, ids));
  ratio("MLR", per(totals[kMostlyLost], ids), kLowerIsBetter);
  ratio("sMOTA", per(totals[kClearIou] - false_positives - switches, objects));
  ratio("MOTAL", per(hits - false_positives - std::log10(std::max(switches, 1.0)), objects));
  count("FP_per_frame", per(false_positives, static_cast<double>(frames)), kLowerIsBetter);
  count("CLR_TP", hits);
  count("CLR_FN", objects - hits, kLowerIsBetter);
  count("CLR_FP", false_positives, kLowerIsBetter);
  count("IDSW", switches, kLowerIsBetter);
  count("MT", totals[kMostlyTracked]);
  count("PT", partly_tracked);
  count("ML", totals[kMostlyLost], kLowerIsBetter);
  count("Frag", totals[kFragments], kLowerIsBetter);

  const double identified = totals[kIdentityHits];
  ratio("IDF1", per(identified, 0.5 * (objects + tracks)));
  ratio("IDR", per(identified, objects));
  ratio("IDP", per(identified, tracks));
  count("IDTP", identified);
  count("IDFN", objects - identified, kLowerIsBetter);
  count("IDFP", tracks - identified, kLowerIsBetter);

  count("Dets", tracks);
  count("GT_Dets", objects);
  count("IDs", totals[kTrackIds]);
  count("GT_IDs", ids);
  count("Frames", static_cast<double>(frames));
  return list;
}

}  // namespace boresight::detail
