#include "boresight/check/evidence.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "boresight/check/hit_rate.h"
#include "boresight/core/parallel.h"
#include "boresight/geometry/box_index.h"

namespace boresight::detail {
namespace {

// The place among a class error's values of the one that needs all images.
constexpr size_t kConfusionRate = kEvidenceSize - 1;

double log_odds(double chance) { return std::log(chance / (1 - chance)); }
double log_support(double chance) { return std::log(chance + 0.01); }
double share_inside(const Box& part, const Box& whole) { return box_iou(part, whole, true); }

bool is_proper(const Box& box) { return box.w > 0 && box.h > 0 && std::isnormal(box.area()); }

// A box that is empty or reversed overlaps nothing, and is left at the origin.
Detection index_entry(const Box& box) {
  if (!is_proper(box)) return {};
  const auto side = [](double x) { return static_cast<float>(std::clamp(x, -1e30, 1e30)); };
  return {{side(box.x), side(box.y), side(box.x + box.w), side(box.y + box.h)}};
}

// Boxes, and an index of them.
class BoxSet {
 public:
  BoxSet(const Table& table, const auto& items)
      : boxes_(boxes_of(table, items)), index_(entries_of(boxes_), false) {}

  [[nodiscard]] const Box& operator[](size_t i) const { return boxes_[i]; }

  /// Calls `visit(i, iou)` for each that overlaps `box`, in order.
  void overlapping(const Box& box, const auto& visit) const {
    std::vector<uint32_t> near;
    index_.search(index_entry(box), 0, [&](uint32_t i) { near.push_back(i); });
    std::ranges::sort(near);
    for (const uint32_t i : near) {
      if (const double iou = box_iou(box, boxes_[i]); iou > 0) visit(i, iou);
    }
  }

 private:
  static std::vector<Box> boxes_of(const Table& table, const auto& items) {
    std::vector<Box> boxes;
    for (const auto& item : items) boxes.push_back(table.xywh(item.row));
    return boxes;
  }
  static std::vector<Detection> entries_of(const std::vector<Box>& boxes) {
    std::vector<Detection> entries;
    for (const Box& box : boxes) entries.push_back(index_entry(box));
    return entries;
  }

  std::vector<Box> boxes_;
  BoxIndex index_;
};

class ImageEvidence {
 public:
  ImageEvidence(const Truth& truth, const DiagnosedResults& results, uint32_t place,
                const HitRate& hit_rate)
      : truth_(truth),
        place_(place),
        info_(truth.image(results.matched.images[place]->slot)),
        objects_(results.images[place].objects),
        detections_(results.images[place].detections),
        labels_(truth.table, objects_),
        found_(results.found.table, detections_) {
    for (uint32_t i = 0; i < detections_.size(); ++i) {
      chances_.push_back(hit_rate(detections_[i].claim.score));
      best_of_class_.try_emplace(detections_[i].category, chances_[i]);
      if (is_proper(found_[i])) extend_to(found_[i]);
    }
    for (uint32_t i = 0; i < objects_.size(); ++i) {
      ++labels_of_class_[objects_[i].category];
      if (is_proper(labels_[i])) extend_to(labels_[i]);
    }
  }

  std::vector<Evidence> gather() {
    for (uint32_t i = 0; i < objects_.size(); ++i) {
      if (!objects_[i].counted || !is_proper(labels_[i])) continue;
      question_class(i);
      question_location(i);
    }
    for (uint32_t i = 0; i < detections_.size(); ++i) {
      if (detections_[i].claim.false_alarms > 0 && chances_[i] >= kLeastChance &&
          is_proper(found_[i]) && should_be_labelled(detections_[i].category))
        question_absence(i);
    }
    return std::move(out_);
  }

 private:
  static constexpr double kLeastChance = 0.03;

  void extend_to(const Box& box) {
    extent_ = {0, 0, std::max(extent_.w, box.x + box.w), std::max(extent_.h, box.y + box.h)};
  }
  // The logarithm of its share of the image. Models miss small objects, whatever their labels.
  [[nodiscard]] double size_of(const Box& box) const {
    const double whole = info_.width > 0 ? 1.0 * info_.width * info_.height : extent_.area();
    return std::log(std::clamp(whole > 0 ? box.area() / whole : 1, 1e-4, 1.0));
  }
  [[nodiscard]] size_t labels_of(uint32_t category) const {
    const auto found = labels_of_class_.find(category);
    return found == labels_of_class_.end() ? 0 : found->second;
  }
  [[nodiscard]] bool is_hit(uint32_t detection) const {
    return detections_[detection].claim.hits > 0;
  }

  // LVIS labels only some classes in each image, and says which.
  [[nodiscard]] bool should_be_labelled(uint32_t category) const {
    const Catalog::Class& own = truth_.catalog.categories[category];
    if (std::ranges::count(info_.partial_categories, own.id) > 0) return false;
    return own.group.empty() || labels_of(category) > 0 ||
           std::ranges::count(info_.absent_categories, own.id) > 0;
  }

  // The chance of the best detection of the label's class that overlaps it by `iou`.
  [[nodiscard]] double support(uint32_t object, double least_iou) const {
    double best = 0;
    found_.overlapping(labels_[object], [&](uint32_t i, double iou) {
      if (iou >= least_iou && detections_[i].category == objects_[object].category)
        best = std::max(best, chances_[i]);
    });
    return best;
  }

  // The detection on a label for which `strength(detection, iou)` is highest, if above 0.
  [[nodiscard]] Pair rival_of(uint32_t object, const auto& strength) const {
    Pair rival{kNone, object, 0};
    double best = 0;
    found_.overlapping(labels_[object], [&](uint32_t i, double iou) {
      if (const double own = chances_[i] * strength(i, iou); own > best) {
        best = own;
        rival = {i, object, iou};
      }
    });
    return rival;
  }

  void question_class(uint32_t object) {
    const uint32_t category = objects_[object].category;
    const auto [rival, unused, iou] = rival_of(object, [&](uint32_t i, double overlap) {
      if (detections_[i].category == category || overlap < 0.3) return 0.0;
      return overlap * overlap * (is_hit(i) ? 0.1 : 1);
    });
    if (rival == kNone) return;
    const auto anywhere = best_of_class_.find(category);
    out_.push_back(
        {Suspect::kClass,
         place_,
         object,
         rival,
         {1, log_odds(chances_[rival]), iou,
          is_hit(rival) ? 1.0 : 0,            // The rival is another object's.
          log_support(support(object, 0.5)),  // The model agrees with the label too,
          log_support(support(object, 0.1)),  // or nearly,
          log_support(anywhere == best_of_class_.end() ? 0
                                                       : anywhere->second),  // or sees its class.
          labels_of(category) > 1 ? 1.0 : 0, labels_of(detections_[rival].category) > 0 ? 1.0 : 0,
          size_of(labels_[object])}});
  }

  void question_location(uint32_t object) {
    const Box& label = labels_[object];
    const auto [rival, unused, iou] = rival_of(object, [&](uint32_t i, double overlap) {
      const bool is_free = !is_hit(i) || detections_[i].object == object;
      if (detections_[i].category != objects_[object].category || !is_free) return 0.0;
      return std::min(overlap, 0.3);
    });
    if (rival == kNone || iou < 0.02 || iou >= 0.7) return;
    const Box& box = found_[rival];
    double other_label = 0;
    labels_.overlapping(box, [&](uint32_t i, double overlap) {
      if (i != object) other_label = std::max(other_label, overlap);
    });
    out_.push_back({Suspect::kLocation,
                    place_,
                    object,
                    rival,
                    {1, log_odds(chances_[rival]), iou, iou * iou,
                     log_support(support(object, 0.7)),  // Another detection fits the label.
                     other_label,
                     // A box inside the other is usually the model's view of a part, or of a group.
                     std::max(share_inside(box, label), share_inside(label, box)),
                     std::min(std::abs(std::log(box.area() / label.area())), 3.0),
                     labels_of(objects_[object].category) > 1 ? 1.0 : 0, size_of(label)}});
  }

  void question_absence(uint32_t detection) {
    const Box& box = found_[detection];
    const uint32_t category = detections_[detection].category;
    double own_class = 0, other_class = 0, unfound = 0, inside = 0, around = 0, better = 0;
    labels_.overlapping(box, [&](uint32_t i, double iou) {
      if (objects_[i].taken_by == kNone) unfound = std::max(unfound, iou);
      if (objects_[i].category != category) {
        other_class = std::max(other_class, iou);
        return;
      }
      own_class = std::max(own_class, iou);
      inside = std::max(inside, share_inside(box, labels_[i]));
      around = std::max(around, share_inside(labels_[i], box));
    });
    found_.overlapping(box, [&](uint32_t i, double iou) {
      if (i < detection) better = std::max(better, iou);
    });
    out_.push_back(
        {Suspect::kMissing,
         place_,
         kNone,
         detection,
         {1, log_odds(chances_[detection]), own_class, other_class * other_class,
          unfound,  // A label that nothing hit may be this object's, with a fault of its own.
          inside,   // A part of a labelled object,
          around,   // or a group of them.
          better * better, labels_of(category) > 0 ? 1.0 : 0, size_of(box)}});
  }

  const Truth& truth_;
  uint32_t place_;
  const ImageInfo& info_;
  const std::vector<DiagnosedImage::Object>& objects_;
  const std::vector<DiagnosedImage::Detection>& detections_;
  BoxSet labels_;
  BoxSet found_;
  Box extent_ = {};
  std::vector<double> chances_;  // Of each detection.
  std::map<uint32_t, double> best_of_class_;
  std::map<uint32_t, size_t> labels_of_class_;
  std::vector<Evidence> out_;
};

// Classes that the model confuses all over the dataset are its mistake, and not the labels'.
void add_confusion_rates(std::span<const DiagnosedImage> images, std::vector<Evidence>& all) {
  std::map<uint32_t, double> labels;
  for (const DiagnosedImage& image : images) {
    for (const auto& object : image.objects) labels[object.category] += object.counted ? 1 : 0;
  }
  const auto pair_of = [&](const Evidence& one) {
    return std::pair(images[one.image].objects[one.object].category,
                     images[one.image].detections[one.detection].category);
  };
  std::map<std::pair<uint32_t, uint32_t>, double> confused;
  for (const Evidence& one : all) {
    if (one.kind == Suspect::kClass) ++confused[pair_of(one)];
  }
  for (Evidence& one : all) {
    if (one.kind != Suspect::kClass) continue;
    one.values[kConfusionRate] = (confused[pair_of(one)] - 1) / (labels[pair_of(one).first] + 10);
  }
}

}  // namespace

std::vector<Evidence> gather_evidence(const Truth& truth, const DiagnosedResults& results,
                                      size_t threads) {
  const HitRate hit_rate(results.images);
  std::vector<std::vector<Evidence>> by_image(results.images.size());
  parallel_for(by_image.size(), threads, [&](size_t i, size_t) {
    by_image[i] = ImageEvidence(truth, results, i, hit_rate).gather();
  });
  std::vector<Evidence> all;
  for (const std::vector<Evidence>& own : by_image) all.insert(all.end(), own.begin(), own.end());
  add_confusion_rates(results.images, all);
  return all;
}

}  // namespace boresight::detail
