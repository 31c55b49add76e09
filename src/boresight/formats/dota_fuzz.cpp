// DOTA's two kinds of file, and the geometry of whatever corners they hold.
#include <cmath>
#include <cstdlib>

#include "boresight/formats/dota.h"
#include "boresight/geometry/quad.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace boresight::detail;
  for (const bool labels : {true, false}) {
    Table table;
    try {
      TextRows rows({data, size}, "fuzz", TextRows::kSpaces);
      if (labels) {
        (void)read_dota_label_rows(rows, table.intern_image(boresight::Id(1)), table);
      } else {
        read_dota_result_rows(rows, 1, table);
      }
    } catch (const boresight::InvalidInput&) {
      continue;
    }
    if (table.quad.size() != table.size()) std::abort();
    for (size_t row = 1; row < table.size(); ++row) {
      const QuadView a = table.quad[row - 1];
      const QuadView b = table.quad[row];
      const double overlap = quad_overlap(a, b);
      const double similarity = prob_iou(Gaussian(enclosing_rect(a)), Gaussian(enclosing_rect(b)));
      const auto near = [](double value) { return std::abs(value) <= 1e7; };
      if (std::ranges::all_of(a, near) && std::ranges::all_of(b, near) &&
          !std::isfinite(overlap + similarity))
        std::abort();
    }
  }
  return 0;
}
