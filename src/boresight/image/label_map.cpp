#include "boresight/image/label_map.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Scaled storage, which nibabel chooses by itself for floats, only comes near the whole numbers.
constexpr double kScaledLabelTolerance = 1e-2;

[[noreturn]] void fail_label(const std::string& name, double value) {
  if (std::isfinite(value) && value == std::floor(value))
    fail("{}: the label {} does not fit 32 bits; number the labels from 0", name, value);
  fail(
      "{}: the value {} is not a label; give whole numbers, such as the argmax of the model's "
      "output, and resize label maps by nearest neighbour",
      name, value);
}

}  // namespace

LabelMap::LabelMap(std::string source, std::vector<size_t> sides, bool is_column_major)
    : name(std::move(source)), shape(std::move(sides)), column_major(is_column_major) {
  if (shape.size() != 2 && shape.size() != 3) {
    fail("{}: it has {}; give a 2D or 3D map with one label for each pixel, and no channel axis",
         name, counted(shape.size(), "axis", "axes"));
  }
  for (const size_t side : shape) {
    if (side == 0 || side > kMaxLabelSide)
      fail("{}: it has a side of {} pixels; give from 1 to {}", name, side, kMaxLabelSide);
  }
  if (size() > kMaxLabelVoxels)
    fail("{}: it has {} pixels, and the limit is {}; crop it", name, size(), kMaxLabelVoxels);
}

size_t LabelMap::size() const {
  size_t count = 1;
  for (const size_t side : shape) count *= side;
  return count;
}

LabelRun* LabelMap::add_runs(size_t count) {
  constexpr size_t kFirstRuns = 12000;  // Enough for most photographs, and too few for mmap.
  if (runs.capacity() == 0) runs.reserve(std::min(size(), kFirstRuns));
  runs.resize(runs.size() + count);
  return runs.data() + runs.size() - count;
}

RowEncoder::RowEncoder(LabelMap& map, const LabelType& type)
    : map_(map), type_(type), ends_(map.width() + kSpareRunEnds) {
  const auto choose = [&]<typename T>(char kind, T /*example*/) {
    if (type.kind == kind && type.size == sizeof(T)) append_ = &RowEncoder::append_as<T>;
  };
  choose('u', uint8_t{});
  choose('u', uint16_t{});
  choose('u', uint32_t{});
  choose('u', uint64_t{});
  choose('i', int8_t{});
  choose('i', int16_t{});
  choose('i', int32_t{});
  choose('i', int64_t{});
  choose('f', float{});
  choose('f', double{});
  if (append_ == nullptr) fail("{}: its type cannot hold labels; store them as integers", map.name);
}

void RowEncoder::append(const uint8_t* rows, size_t count) { (this->*append_)(rows, count); }

template <typename T>
void RowEncoder::append_as(const uint8_t* rows, size_t count) {
  const bool scaled = type_.slope != 1 || type_.intercept != 0;
  const bool swapped = type_.big_endian;
  const auto label_at = [&](const uint8_t* item) {
    T stored;
    std::memcpy(&stored, item, sizeof(T));
    if (swapped) std::reverse_copy(item, item + sizeof(T), reinterpret_cast<uint8_t*>(&stored));
    if constexpr (std::is_integral_v<T>) {
      if (!scaled && std::in_range<int32_t>(stored)) return static_cast<int32_t>(stored);
    }
    const double value = static_cast<double>(stored) * type_.slope + type_.intercept;
    const double whole = std::round(value);
    if (!(std::abs(value - whole) <= (scaled ? kScaledLabelTolerance : 0)) ||
        std::abs(whole) > INT32_MAX)
      fail_label(map_.name, value);
    return static_cast<int32_t>(whole);
  };
  const size_t width = map_.width();
  for (; count > 0; --count, rows += width * sizeof(T)) {
    const size_t found = find_run_ends(rows, width, sizeof(T), ends_.data());
    LabelRun* out = map_.add_runs(found);
    for (const uint32_t end : std::span(ends_).first(found))
      *out++ = {end, label_at(rows + (end - 1) * sizeof(T))};
  }
}

LabelMap label_map_of(const LabelArray& array, std::string name) {
  std::vector<ptrdiff_t> strides = array.strides;
  if (!strides.empty() && strides.size() != array.shape.size())
    fail("{}: it has {} strides for {} axes", name, strides.size(), array.shape.size());
  LabelMap map(std::move(name), array.shape);
  if (strides.empty()) {
    strides.assign(map.shape.size(), 1);
    for (size_t axis = strides.size() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * static_cast<ptrdiff_t>(map.shape[axis]);
  }
  map.column_major = strides.back() != 1 && strides.front() == 1 && map.shape.front() > 1;
  map.shape = map.reordered(map.shape);
  strides = map.reordered(strides);

  RowEncoder encoder(map, {array.kind, array.item_size});
  const auto item = static_cast<ptrdiff_t>(array.item_size);
  const size_t height = map.shape[map.shape.size() - 2];
  const ptrdiff_t row_stride = strides[strides.size() - 2] * item;
  std::vector<uint8_t> gathered(strides.back() == 1 ? 0 : map.width() * item);
  for (size_t slice = 0; slice < (map.shape.size() == 3 ? map.shape[0] : 1); ++slice) {
    const uint8_t* const first =
        static_cast<const uint8_t*>(array.data) + static_cast<ptrdiff_t>(slice) * strides[0] * item;
    for (ptrdiff_t y = 0; y < static_cast<ptrdiff_t>(height); ++y) {
      const uint8_t* const row = first + y * row_stride;
      for (ptrdiff_t at = 0; at < std::ssize(gathered); at += item)
        std::memcpy(&gathered[at], row + at * strides.back(), item);
      encoder.append(gathered.empty() ? row : gathered.data(), 1);
    }
  }
  return map;
}

LabelMap transposed(const LabelMap& map) {
  LabelMap turned(map.name, {map.shape.rbegin(), map.shape.rend()}, !map.column_major);
  turned.spacing.assign(map.spacing.rbegin(), map.spacing.rend());
  turned.placement = map.placement;
  // A line along the first axis becomes a row. Each line's run ends where a slice's label differs
  // from the previous slice's, so two slices are walked together.
  const size_t depth = map.shape.front();
  const size_t width = map.width();
  const size_t height = map.size() / depth / width;
  std::vector<const LabelRun*> slices = {map.runs.data()};
  size_t rows = 0;
  for (const LabelRun& run : map.runs) {
    if (run.end == width && ++rows % height == 0) slices.push_back(&run + 1);
  }
  const auto for_each_end = [&](const auto& take) {
    for (size_t z = 0; z < depth; ++z) {
      const bool is_last = z + 1 == depth;
      const LabelRun* next = slices[is_last ? z : z + 1];
      size_t x = 0;
      size_t y = 0;
      for (const LabelRun* run = slices[z]; run != slices[z + 1];) {
        const uint32_t end = std::min(run->end, next->end);
        for (; x < end && (is_last || run->label != next->label); ++x)
          take(x * height + y, LabelRun{static_cast<uint32_t>(z + 1), run->label});
        x = end == width ? 0 : end;
        y += end == width ? 1 : 0;
        next += next->end == end ? 1 : 0;
        run += run->end == end ? 1 : 0;
      }
    }
  };
  std::vector<size_t> places(width * height + 1);
  for_each_end([&](size_t row, LabelRun) { ++places[row + 1]; });
  for (size_t row = 1; row < places.size(); ++row) places[row] += places[row - 1];
  turned.runs.resize(places.back());
  for_each_end([&](size_t row, LabelRun run) { turned.runs[places[row]++] = run; });
  return turned;
}

}  // namespace boresight::detail
