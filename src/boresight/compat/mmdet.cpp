#include "boresight/compat/mmdet.h"

#include "boresight/core/text.h"

namespace boresight::mmdet {
namespace {

using detail::counted;
using detail::fail;
using detail::show;

struct FlatRows {
  std::vector<double> boxes, scores;
  std::vector<Id> category_ids;
  std::vector<Mask> masks;

  void take(std::span<const double> rows, const Id& image_id, bool plus_one) {
    if (rows.size() % 5 != 0) {
      fail("results of image {}: an array of boxes has {}; give 5 for each: x1, y1, x2, y2, score",
           show(image_id), counted(rows.size(), "value"));
    }
    for (size_t i = 0; i < rows.size(); i += 5) {
      const double* const r = &rows[i];
      boxes.insert(boxes.end(), {r[0], r[1], plus_one ? r[2] - r[0] + 1 : r[2],
                                 plus_one ? r[3] - r[1] + 1 : r[3]});
      scores.push_back(r[4]);
    }
  }

  void add_to(Detections& found, const Id& image_id, bool plus_one) const {
    Instances rows{.scores = scores, .category_ids = category_ids, .masks = masks};
    (plus_one ? rows.boxes_xywh : rows.boxes_xyxy) = boxes;
    found.add(image_id, rows);
  }
};

}  // namespace

void add(Detections& found, const Id& image_id, const Stage& classes, const Options& options) {
  if (!classes.empty() && classes.size() != options.category_ids.size()) {
    fail(
        "results of image {}: there are {} but {}; give category_ids, with the dataset's id for "
        "each class index",
        show(image_id), counted(classes.size(), "class", "classes"),
        counted(options.category_ids.size(), "category id"));
  }
  bool masked = false;
  for (const ClassResult& one : classes) masked = masked || !one.masks.empty();
  FlatRows flat;
  for (size_t index = 0; index < classes.size(); ++index) {
    const auto& [boxes, masks] = classes[index];
    flat.take(boxes, image_id, options.plus_one);
    if (masked && masks.size() != boxes.size() / 5) {
      fail("results of image {}: class {} has {} and {}; give a mask for each box", show(image_id),
           index, counted(boxes.size() / 5, "box", "boxes"), counted(masks.size(), "mask"));
    }
    flat.category_ids.resize(flat.scores.size(), options.category_ids[index]);
    flat.masks.insert(flat.masks.end(), masks.begin(), masks.end());
  }
  flat.add_to(found, image_id, options.plus_one);
}

void add_cascade(Detections& found, const Id& image_id, std::span<const Stage> stages,
                 const Options& options) {
  const ptrdiff_t index = options.stage + (options.stage < 0 ? std::ssize(stages) : 0);
  if (index < 0 || index >= std::ssize(stages)) {
    fail("results of image {}: there is no stage {} among {}; stages count from 0", show(image_id),
         options.stage, counted(stages.size(), "stage"));
  }
  add(found, image_id, stages[index], options);
}

void add_proposals(Detections& found, const Id& image_id, std::span<const double> boxes,
                   const Options& options) {
  FlatRows flat;
  flat.take(boxes, image_id, options.plus_one);
  if (options.proposal_category_id)
    flat.category_ids.resize(flat.scores.size(), *options.proposal_category_id);
  flat.add_to(found, image_id, options.plus_one);
}

}  // namespace boresight::mmdet
