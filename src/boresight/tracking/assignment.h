// One-to-one assignment with the largest total weight.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace boresight::detail {

/// A positive entry of a matrix whose other entries are 0.
struct Link {
  uint32_t row;
  uint32_t column;
  double weight;
};

/// Holds buffers, so each thread needs its own.
class Assigner {
 public:
  /// The places in `links` of those chosen, in rising order, and valid until the next call.
  /// Among equal totals it chooses as SciPy's linear_sum_assignment does on the whole matrix.
  [[nodiscard]] std::span<const uint32_t> solve(std::span<const Link> links, size_t rows,
                                                size_t columns);

  /// The largest total alone. It suits large matrices, for it solves each connected part apart.
  [[nodiscard]] double best_total(std::span<const Link> links, size_t rows, size_t columns);

 private:
  using End = uint32_t Link::*;

  /// Succeeds if each `owner` has one clearly best link, and no two of those share their `other`.
  bool take_favourites(std::span<const Link> links, End owner, size_t owners, End other,
                       size_t others);
  /// Shortest augmenting paths (Crouse, 2016). There must be no fewer `others` than `owners`.
  void search(std::span<const Link> links, End owner, size_t owners, End other, size_t others);
  void augment(std::span<const Link> links, End other, uint32_t start);

  std::vector<uint32_t> chosen_;
  std::vector<uint32_t> first_link_, links_by_owner_;
  std::vector<uint32_t> other_of_, owner_of_, reached_from_, open_;
  std::vector<double> owner_price_, other_price_, distance_, weights_;
};

}  // namespace boresight::detail
