// Recognising copies of a picture, though they were resized or encoded again.
#pragma once

#include <array>
#include <deque>

#include "boresight/image/image.h"

namespace boresight::detail {

/// A blurred miniature of a picture as it is shown, whatever its size and proportions.
struct Fingerprint {
  static constexpr int kSide = 32;
  static constexpr int kColourSide = 8;
  static constexpr size_t kBrightnessCells = size_t{kSide} * kSide;

  /// The brightness of each cell, and then two colour differences on a coarser grid.
  std::array<uint8_t, kBrightnessCells + size_t{2} * kColourSide * kColourSide> cells{};
  float contrast = 0;  ///< The standard deviation of the brightness.
  ImageSize size;      ///< As read_image would give it.

  /// Too even to tell its copies from other such pictures.
  [[nodiscard]] bool is_blank() const { return contrast < 2; }
};

/// Decodes the whole file once, a JPEG at a reduced size, and throws wherever decode_image would.
/// `scratch` only saves allocations.
[[nodiscard]] Fingerprint fingerprint_of(std::string_view bytes, std::string_view name,
                                         Image& scratch);

/// Whether no cell differs by much, and the whole by little for its contrast. Never for blanks.
[[nodiscard]] bool look_alike(const Fingerprint& a, const Fingerprint& b);

/// Finds each picture's original among those before it, with a bounded number of comparisons.
///
/// It is a k-d tree over the cells, which holds originals alone, so that thousands of copies cost
/// no more than one. A search follows both branches only where the cell is near the threshold.
class CopyIndex {
 public:
  static constexpr size_t kMostComparisons = 512;

  /// The id of an earlier original that looks alike. Otherwise `id`, which becomes an original.
  size_t original_of(const Fingerprint& print, size_t id);

  /// Calls of look_alike so far.
  [[nodiscard]] size_t comparisons() const { return comparisons_; }

 private:
  struct Original {
    Fingerprint print;
    size_t id;
  };
  struct Node {
    size_t children = 0;  // The first of two, or 0 for a leaf.
    size_t cell = 0;
    int threshold = 0;  // Values above it go to the second child.
    std::vector<const Original*> members;
  };

  void split(size_t leaf);

  std::deque<Original> originals_;
  std::vector<Node> nodes_ = std::vector<Node>(1);
  size_t comparisons_ = 0;
};

}  // namespace boresight::detail
