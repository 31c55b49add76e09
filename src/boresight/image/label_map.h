// Label maps and label volumes, run-length encoded. Memory and the time to score them follow the
// length of their outlines, not their area.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "boresight/core/memory.h"
#include "boresight/image/label_array.h"

namespace boresight::detail {

inline constexpr size_t kMaxLabelVoxels = size_t{1} << 31;
inline constexpr size_t kMaxLabelSide = size_t{1} << 20;

/// Pixels of one row that share a label. It starts where the previous run of its row ends.
struct LabelRun {
  uint32_t end;
  int32_t label;

  bool operator==(const LabelRun&) const = default;
};

/// Where a volume's axes point and where its first voxel lies, in millimetres.
struct Placement {
  std::array<std::array<double, 3>, 3> directions{};  ///< A unit vector for each of x, y and z.
  std::array<double, 3> origin{};
};

struct LabelMap {
  /// With no runs yet. Throws InvalidInput unless `sides` is 2D or 3D, and within the limits.
  LabelMap(std::string source, std::vector<size_t> sides, bool is_column_major = false);

  std::string name;           ///< For messages. Safe to print.
  std::vector<size_t> shape;  ///< In the order of storage: rows lie along the last axis.
  /// The user counts the axes the other way round, as in NIfTI and in Fortran-ordered arrays.
  bool column_major;
  Column<LabelRun> runs;        ///< Row after row. Neighbours may have the same label.
  std::vector<double> spacing;  ///< From a file's header, in the order of `shape`. Or empty.
  std::optional<Placement> placement;

  [[nodiscard]] size_t width() const { return shape.back(); }
  [[nodiscard]] size_t size() const;
  /// Appends `count` runs, for the caller to fill in.
  [[nodiscard]] LabelRun* add_runs(size_t count);
  /// Turns a list with an entry for each axis from the order of storage into the user's, or back.
  template <typename T>
  [[nodiscard]] std::vector<T> reordered(const std::vector<T>& axes) const {
    return column_major ? std::vector<T>(axes.rbegin(), axes.rend()) : axes;
  }
};

/// Throws InvalidInput, naming `name`, for a value that is no label.
[[nodiscard]] LabelMap label_map_of(const LabelArray& array, std::string name);

/// The same map, stored with its axes in the opposite order.
[[nodiscard]] LabelMap transposed(const LabelMap& map);

/// How labels are stored in an array or a file.
struct LabelType {
  char kind = 'u';  ///< As in LabelArray.
  size_t size = 1;
  bool big_endian = false;
  double slope = 1;  ///< A label is its stored value times this, plus the intercept.
  double intercept = 0;
};

/// Encodes whole rows of stored labels.
class RowEncoder {
 public:
  /// Keeps a reference to `map`. Throws InvalidInput for a type that cannot hold labels.
  RowEncoder(LabelMap& map, const LabelType& type);
  /// Throws InvalidInput for a value that is no label.
  void append(const uint8_t* rows, size_t count);

 private:
  template <typename T>
  void append_as(const uint8_t* rows, size_t count);

  LabelMap& map_;
  LabelType type_;
  void (RowEncoder::*append_)(const uint8_t*, size_t) = nullptr;
  std::vector<uint32_t> ends_;
};

inline constexpr size_t kSpareRunEnds = 4;

/// Writes the end of each run of equal items to `ends`, and returns how many there are. `ends` has
/// room for `count` + kSpareRunEnds. `count` is above 0, and `item_size` is 1, 2, 3, 4 or 8 bytes.
size_t find_run_ends(const uint8_t* items, size_t count, size_t item_size, uint32_t* ends);

}  // namespace boresight::detail
