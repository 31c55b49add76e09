// Scores a resample without sorting again: each image's matches count as often as it was drawn.
#pragma once

#include "boresight/analysis/curves.h"

namespace boresight::detail {

/// One resample's scores. NaN where undefined.
struct Resampled {
  std::vector<double> metrics;
  std::vector<double> classes;  ///< Each class's first metric.
};

class Reweighter {
 public:
  /// `recipe` must have terms.
  Reweighter(const Summary& summary, Recipe recipe, size_t lanes);

  /// What Protocol::summarize gives, but for rounding, when image i stands `weights[i]` times in a
  /// row. Thread-safe.
  [[nodiscard]] Resampled score(std::span<const uint32_t> weights) const;

 private:
  // A detection whose outcome is not simply a false alarm in every lane of its bundle.
  struct Event {
    uint64_t hits;
    uint64_t false_alarms;
    uint32_t image;
    uint32_t plain_before;
    uint32_t tied;  // The events from here on that share its image and its score.
  };
  // One category's curves in lanes that count the same objects and lie in one word. Nearly all
  // detections are false in all of them, and those are added up once for the lot.
  struct Bundle {
    bool is_precision;
    size_t word;
    uint64_t lanes;
    uint32_t cap;
    std::vector<uint32_t> objects;  // The image of each.
    std::vector<uint32_t> plain;    // Likewise.
    std::vector<Event> events;
  };
  // A term takes these lanes of a bundle. Of a recall bundle it takes all.
  struct Use {
    size_t term;
    size_t bundle;
    uint64_t lanes;
  };
  struct Plan {
    std::vector<Bundle> bundles;
    std::vector<Use> uses;
  };
  struct Source;
  class Tracer;

  [[nodiscard]] Plan plan(uint32_t category, const Source& source) const;
  static void add_events(Bundle& bundle, const Source& source);

  Recipe recipe_;
  std::vector<Plan> plans_;  // By category.
};

}  // namespace boresight::detail
