#include "boresight/segmentation/map_pair.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Headers hold single precision, and tools round them further on the way.
constexpr double kSpacingTolerance = 1e-3;
constexpr double kDirectionTolerance = 1e-3;

bool spacings_agree(const std::vector<double>& a, const std::vector<double>& b) {
  return a.empty() || b.empty() || std::ranges::equal(a, b, [](double x, double y) {
           return std::abs(x - y) <= kSpacingTolerance * std::max(x, y);
         });
}

// As nibabel's aff2axcodes: "RAS" if the axes point to the right, the front and the top.
std::string axis_codes(const Placement& placement) {
  std::string codes;
  for (const auto& direction : placement.directions) {
    const auto* const main =
        std::ranges::max_element(direction, {}, [](double value) { return std::abs(value); });
    codes += (*main > 0 ? "RAS" : "LPI")[main - direction.data()];
  }
  return codes;
}

void require_same_orientation(const LabelMap& truth, const LabelMap& predicted) {
  for (size_t axis = 0; axis < truth.shape.size(); ++axis) {
    const auto& a = truth.placement->directions[axis];
    const auto& b = predicted.placement->directions[axis];
    if (std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) <= kDirectionTolerance) continue;
    const std::string found = axis_codes(*predicted.placement);
    const std::string wanted = axis_codes(*truth.placement);
    fail(
        "{}: its orientation is {}, but that of {} is {}{}; save the prediction on the truth's "
        "grid, with the truth's affine",
        predicted.name, found, truth.name, wanted, found == wanted ? " at another tilt" : "");
  }
}

}  // namespace

template <typename T>
std::string show_axes(const std::vector<T>& axes) {
  std::vector<std::string> values;
  for (const T value : axes) values.push_back(str("{:.7g}", static_cast<double>(value)));
  return joined(values, " x ");
}
template std::string show_axes(const std::vector<size_t>&);
template std::string show_axes(const std::vector<double>&);

MapPair::MapPair(LabelMap true_map, LabelMap predicted_map,
                 const std::vector<double>& given_spacing)
    : truth(std::move(true_map)), predicted(std::move(predicted_map)) {
  const std::vector<size_t> wanted = truth.reordered(truth.shape);
  if (const std::vector<size_t> found = predicted.reordered(predicted.shape); found != wanted) {
    fail("{}: its shape is {}, but that of {} is {}; {}", predicted.name, show_axes(found),
         truth.name, show_axes(wanted),
         std::equal(found.rbegin(), found.rend(), wanted.begin(), wanted.end())
             ? "transpose it to the truth's order of axes"
             : "resize the prediction to the truth's size");
  }
  if (predicted.column_major != truth.column_major) predicted = transposed(predicted);
  if (!spacings_agree(truth.spacing, predicted.spacing)) {
    fail("{}: its spacing is {}, but that of {} is {}; save the prediction with the truth's header",
         predicted.name, show_axes(truth.reordered(predicted.spacing)), truth.name,
         show_axes(truth.reordered(truth.spacing)));
  }
  spacing = truth.spacing.empty() ? predicted.spacing : truth.spacing;
  if (!spacings_agree(spacing, truth.reordered(given_spacing))) {
    fail("{}: its spacing is {}, but the header of {} has {}; leave `spacing` out", predicted.name,
         show_axes(given_spacing), truth.name, show_axes(truth.reordered(spacing)));
  }
  if (spacing.empty()) spacing = truth.reordered(given_spacing);
  if (!truth.placement || !predicted.placement) return;
  require_same_orientation(truth, predicted);
  const auto& a = truth.placement->origin;
  const auto& b = predicted.placement->origin;
  origins_differ =
      std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) > std::ranges::min(spacing) / 2;
}

}  // namespace boresight::detail
