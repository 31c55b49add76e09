// A similarity that is low between shapes far apart, so that a crowded image need not compare all.
#pragma once

#include "boresight/geometry/detection.h"
#include "boresight/shapes/similarity.h"

namespace boresight::detail {

/// Of one image and category, at or above the lowest threshold. They take 128 MiB.
inline constexpr size_t kMostPairs = size_t{1} << 23;

/// Throws InvalidInput past kMostPairs.
void check_pair_count(const ImageInput& image, size_t pairs);

class LocalSimilarity : public Similarity {
 public:
  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) final;

 protected:
  /// Boxes with labels. A pair reaches the floor only if two with the same label touch.
  class Reaches {
   public:
    void add(const Corners& box, int label = 0);

   private:
    friend class LocalSimilarity;
    std::vector<Detection> boxes_;
  };

  /// An index is built if there are more than `pairs_per_shape` pairs for each shape.
  explicit LocalSimilarity(size_t pairs_per_shape = 200) : pairs_per_shape_(pairs_per_shape) {}

  /// As `find`, by looking at every pair.
  virtual void compare(const ImageInput& image, std::span<const uint32_t> detections,
                       std::span<const uint32_t> objects, double floor,
                       std::vector<Pair>& pairs) = 0;
  /// `floor` is above 0.
  virtual void reach_of_detection(const ImageInput& image, uint32_t row, double floor,
                                  Reaches& out) = 0;
  virtual void reach_of_object(const ImageInput& image, uint32_t row, double floor,
                               Reaches& out) = 0;

 private:
  size_t pairs_per_shape_;
};

}  // namespace boresight::detail
