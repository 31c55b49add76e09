#include "bindings/pieces.h"

#include "boresight/eval/evaluation.h"
#include "boresight/labels/instances.h"

namespace boresight::python {
namespace {

constexpr size_t kRowsInPiece = 2048;

// The first row from `row` on, and before `limit`, whose image is not that of the row above.
size_t next_image(const HostArray& ids, size_t row, size_t limit) {
  for (; row > 0 && row < limit;) {
    const auto some =
        elements<int64_t>(ids, "image_id", row - 1, std::min<size_t>(128, limit - row) + 1);
    const size_t same = std::ranges::adjacent_find(some, std::not_equal_to()) - some.begin();
    if (same < some.size()) return row + same;
    row += some.size() - 1;
  }
  return row;
}

}  // namespace

bool add_in_pieces(Evaluator& evaluator, nb::handle image_id, const RowArguments& rows) {
  const bool corners = is_given(rows.boxes_xyxy);
  if (PyLong_Check(image_id.ptr()) || corners == is_given(rows.boxes_xywh) ||
      std::ranges::any_of(
          std::array{rows.masks, rows.keypoints, rows.track_ids, rows.rotated_boxes}, is_given))
    return false;
  const std::array given = {image_id, rows.category_ids, rows.scores,
                            corners ? rows.boxes_xyxy : rows.boxes_xywh};
  std::array<HostArray, 4> arrays;
  for (size_t i = 0; i < given.size(); ++i) {
    HostArray& array = arrays[i];
    if (!is_given(given[i]) || !view_in_place(given[i], array) ||
        array.ndim() != (i == 3 ? 2 : 1) || array.shape(0) != arrays[0].shape(0) ||
        array.shape(0) < 4 * kRowsInPiece || array.dtype() == nb::dtype<uint64_t>() ||
        (i == 3 && array.shape(1) != 4))
      return false;
  }
  const size_t total = arrays[0].shape(0);
  const Unlocked unlocked;
  return detail::Evaluation::of(evaluator).add_pieces(
      (total - 1) / kRowsInPiece + 1, [&](size_t piece) {
        // It takes the images that start among its rows.
        const size_t limit = std::min((piece + 1) * kRowsInPiece, total);
        const size_t first = next_image(arrays[0], piece * kRowsInPiece, limit);
        if (first == limit) return detail::Table();
        const size_t count = next_image(arrays[0], limit, total) - first;
        const auto ids = elements<int64_t>(arrays[0], "image_id", first, count);
        const auto categories = elements<int64_t>(arrays[1], "category_ids", first, count);
        const auto scores = elements<double>(arrays[2], "scores", first, count);
        const auto boxes = elements<double>(arrays[3], "boxes", first, count);
        Instances found{.scores = scores, .category_ids = categories};
        (corners ? found.boxes_xyxy : found.boxes_xywh) = boxes;
        return detail::table_from(ids, found, detail::Side::kDetections);
      });
}

}  // namespace boresight::python
