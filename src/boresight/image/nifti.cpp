#include "boresight/image/nifti.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Extensions lie between the header and the voxels.
constexpr double kMaxNiftiOffset = 1 << 30;

// Byte offsets. The versions have the same fields, in other places and widths.
struct NiftiLayout {
  size_t size, magic, datatype, dim, pixdim, vox_offset, scl_slope, units, qform_code, quatern,
      srow;
};
constexpr NiftiLayout kNifti1{348, 344, 70, 40, 76, 108, 112, 123, 252, 256, 280};
constexpr NiftiLayout kNifti2{540, 4, 12, 16, 104, 168, 176, 500, 344, 352, 400};

class NiftiFields {
 public:
  explicit NiftiFields(std::string_view bytes)
      : is_wide(bytes.size() == kNifti2.size),
        big_endian(bytes[0] == 0),
        at(is_wide ? kNifti2 : kNifti1),
        bytes_(bytes) {}

  template <typename T>
  [[nodiscard]] T get(size_t offset, size_t index = 0) const {
    std::array<char, sizeof(T)> raw;
    std::copy_n(bytes_.begin() + offset + index * sizeof(T), sizeof(T), raw.begin());
    if (big_endian) std::reverse(raw.begin(), raw.end());
    return std::bit_cast<T>(raw);
  }
  [[nodiscard]] double real(size_t offset, size_t index = 0) const {
    return is_wide ? get<double>(offset, index) : get<float>(offset, index);
  }
  [[nodiscard]] int64_t dim(size_t index) const {
    return is_wide ? get<int64_t>(at.dim, index) : get<int16_t>(at.dim, index);
  }
  // 0 for the qform, 1 for the sform.
  [[nodiscard]] bool has_form(size_t index) const {
    return (is_wide ? get<int32_t>(at.qform_code, index) : get<int16_t>(at.qform_code, index)) > 0;
  }
  [[nodiscard]] double millimetres_per_unit() const {
    const int unit = (is_wide ? get<int32_t>(at.units) : get<uint8_t>(at.units)) & 7;
    return unit == 1 ? 1000 : (unit == 3 ? 0.001 : 1);
  }

  bool is_wide;
  bool big_endian;
  NiftiLayout at;

 private:
  std::string_view bytes_;
};

LabelType nifti_type(const NiftiFields& fields, const std::string& name) {
  struct Known {
    int code;
    char kind;
    size_t size;
  };
  constexpr Known kKnown[] = {{2, 'u', 1},    {4, 'i', 2},   {8, 'i', 4},   {16, 'f', 4},
                              {64, 'f', 8},   {256, 'i', 1}, {512, 'u', 2}, {768, 'u', 4},
                              {1024, 'i', 8}, {1280, 'u', 8}};
  const int code = fields.get<int16_t>(fields.at.datatype);
  for (const Known& known : kKnown) {
    if (known.code != code) continue;
    LabelType type{known.kind, known.size, fields.big_endian};
    if (const double slope = fields.real(fields.at.scl_slope); std::isfinite(slope) && slope != 0) {
      type.slope = slope;
      type.intercept = fields.real(fields.at.scl_slope, 1);
    }
    return type;
  }
  fail("{}: its NIfTI datatype, {}, cannot hold labels; store them as integers", name, code);
}

std::optional<Placement> nifti_placement(const NiftiFields& fields) {
  Placement placed;
  if (fields.has_form(1)) {
    for (size_t axis = 0; axis < 3; ++axis) {
      auto& direction = placed.directions[axis];
      for (size_t row = 0; row < 3; ++row)
        direction[row] = fields.real(fields.at.srow, 4 * row + axis);
      const double length = std::hypot(direction[0], direction[1], direction[2]);
      for (double& value : direction) value = length > 0 ? value / length : 0;
      placed.origin[axis] = fields.real(fields.at.srow, 4 * axis + 3);
    }
  } else if (fields.has_form(0)) {
    const double b = fields.real(fields.at.quatern, 0);
    const double c = fields.real(fields.at.quatern, 1);
    const double d = fields.real(fields.at.quatern, 2);
    const double a = std::sqrt(std::max(0.0, 1 - b * b - c * c - d * d));
    const double flip = fields.real(fields.at.pixdim) < 0 ? -1 : 1;
    placed.directions = {{
        {a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)},
        {2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
        {flip * 2 * (b * d + a * c), flip * 2 * (c * d - a * b),
         flip * (a * a + d * d - b * b - c * c)},
    }};
    for (size_t axis = 0; axis < 3; ++axis)
      placed.origin[axis] = fields.real(fields.at.quatern, 3 + axis);
  } else {
    return std::nullopt;
  }
  for (double& value : placed.origin) value *= fields.millimetres_per_unit();
  return placed;
}

}  // namespace

size_t nifti_header_size(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.starts_with("\x5C\x01\0\0"sv) || start.starts_with("\0\0\x01\x5C"sv))
    return kNifti1.size;
  if (start.starts_with("\x1C\x02\0\0"sv) || start.starts_with("\0\0\x02\x1C"sv))
    return kNifti2.size;
  return 0;
}

NiftiHeader parse_nifti_header(std::string_view bytes, const std::string& name) {
  const NiftiFields fields(bytes);
  if (bytes.substr(fields.at.magic, 3) != (fields.is_wide ? "n+2" : "n+1"))
    fail("{}: this is not a single-file NIfTI volume; save it as .nii or .nii.gz", name);
  const auto require = [&](bool sound, const char* field) {
    if (!sound) fail("{}: its NIfTI header is damaged, in {}; write it again", name, field);
  };
  int64_t axes = fields.dim(0);
  require(axes >= 1 && axes <= 7, "dim");
  while (axes > 3 && fields.dim(axes) == 1) --axes;
  std::vector<size_t> shape;
  std::vector<double> spacing;
  for (int64_t axis = axes; axis > 0; --axis) {
    require(fields.dim(axis) > 0, "dim");
    shape.push_back(fields.dim(axis));
    spacing.push_back(std::abs(fields.real(fields.at.pixdim, axis)) *
                      fields.millimetres_per_unit());
  }
  const double offset = fields.is_wide
                            ? static_cast<double>(fields.get<int64_t>(fields.at.vox_offset))
                            : fields.real(fields.at.vox_offset);
  require(offset >= 0 && offset <= kMaxNiftiOffset, "vox_offset");
  // The voxels never start before the four bytes that announce extensions.
  NiftiHeader header{LabelMap(name, std::move(shape), true), nifti_type(fields, name),
                     std::max(static_cast<size_t>(offset), bytes.size() + 4)};
  header.map.spacing = std::move(spacing);
  header.map.placement = nifti_placement(fields);
  return header;
}

}  // namespace boresight::detail
