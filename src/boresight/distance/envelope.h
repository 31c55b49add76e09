// One axis of the distance transform, for both sides of a mask at once.
#pragma once

#include <cstddef>
#include <vector>

namespace boresight::detail {

/// The lower envelope of parabolas, as in Felzenszwalb and Huttenlocher's "Distance Transforms of
/// Sampled Functions". Holds scratch memory, so each thread needs its own.
class Envelope {
 public:
  /// `line` has squared distances to the other side, negative inside and infinite where none is
  /// known. Lowers each to the best that can be had by first moving along the line.
  void relax(float* line, size_t length, double spacing);

 private:
  // The cost of reaching the other side from x through this site is (x - position)^2 + cost.
  struct Site {
    double position;
    double cost;
    double height;  // position^2 + cost. The sites that matter are these points' lower hull.
  };
  std::vector<Site> sites_;
};

}  // namespace boresight::detail
