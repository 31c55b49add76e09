#include "boresight/image/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "boresight/core/text.h"
#include "boresight/image/rows.h"

namespace boresight::detail {
namespace {

double cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// How far an antialiased filter reaches to each side, in output pixels.
double support(Filter filter) { return filter == Filter::kBicubic ? 2 : 1; }

// Fills in the unnormalised weights of output `i`, and returns the input that the first is for.
int window(int i, int length, int size, Filter filter, std::vector<double>& weights) {
  const double scale = static_cast<double>(length) / size;
  const double centre = (i + 0.5) * scale;
  if (filter == Filter::kBilinear) {
    const double position = std::clamp(centre - 0.5, 0.0, length - 1.0);
    const double first = std::floor(position);
    weights = {1 - (position - first), position - first};
    return static_cast<int>(first);
  }
  const double width = std::max(scale, 1.0);
  const auto first = static_cast<int>(std::max(centre - support(filter) * width + 0.5, 0.0));
  const auto end =
      static_cast<int>(std::min<double>(centre + support(filter) * width + 0.5, length));
  weights.clear();
  for (int x = first; x < end; ++x) {
    const double distance = (x + 0.5 - centre) / width;
    weights.push_back(filter == Filter::kBicubic ? cubic(distance)
                                                 : std::max(1 - std::abs(distance), 0.0));
  }
  return first;
}

}  // namespace

Resizer::Axis Resizer::plan(int source, int start, int length, int size, Filter filter) {
  Axis axis;
  const double reach = 2 * support(filter) * std::max(1.0, static_cast<double>(length) / size);
  axis.taps = filter == Filter::kBilinear ? 2 : 2 * static_cast<size_t>(std::ceil(reach / 2));
  axis.weights.resize(size * axis.taps);
  std::vector<double> weights;
  for (int i = 0; i < size; ++i) {
    const int64_t wanted = int64_t{start} + window(i, length, size, filter, weights);
    const int64_t first = std::clamp<int64_t>(wanted, 0, source - 1);
    axis.first.push_back(static_cast<int32_t>(first));
    weights.resize(std::min(weights.size(), axis.taps));  // Rounding can add a weight of zero.
    double total = 0;
    for (const double weight : weights) total += weight;
    // Rounding the running sum makes the weights add up to exactly one, so flat stays flat.
    double sum = 0;
    int64_t given = 0;
    for (int64_t x = wanted; const double weight : weights) {
      sum += weight;
      const int64_t due = std::llround(sum / total * (1 << kWeightBits));
      if (x >= 0 && x < source) {
        axis.weights[i * axis.taps + (x - first)] = static_cast<int16_t>(due - given);
      }
      given = due;
      ++x;
    }
  }
  return axis;
}

Resizer::Resizer(ImageSize source, const PixelRect& crop, ImageSize size, Filter filter,
                 bool mirror)
    : source_(source), fraction_bits_(filter == Filter::kBilinear ? 7 : 0) {
  if (std::min({source.width, source.height, crop.width, crop.height, size.width, size.height}) <
      1) {
    fail("cannot resize {} x {} pixels to {} x {}; every side must be 1 or more", crop.width,
         crop.height, size.width, size.height);
  }
  rows_ = plan(source.height, crop.top, crop.height, size.height, filter);
  const Axis columns = plan(source.width, crop.left, crop.width, size.width, filter);

  padded_width_ = padded_row_length(size.width);
  column_pairs_ = columns.taps / 2;
  column_offsets_.resize(padded_width_);
  column_weights_.resize(8 * column_pairs_ * padded_width_);
  for (int x = 0; x < size.width; ++x) {
    const size_t from = mirror ? size.width - 1 - x : x;
    column_offsets_[x] = 3 * columns.first[from];
    for (size_t pair = 0; pair < column_pairs_; ++pair) {
      for (size_t channel = 0; channel < 3; ++channel) {
        std::copy_n(&columns.weights[from * columns.taps + 2 * pair], 2,
                    &column_weights_[8 * (pair * padded_width_ + x) + 2 * channel]);
      }
    }
  }
  line_.resize(3 * (source.width + columns.taps) + 16);
  ring_.resize(rows_.taps * 4 * padded_width_);
  result_.resize(4 * padded_width_);
}

void Resizer::run(const ImageView& source, const RowSink& sink) {
  if (source.size != source_) {
    fail("the image is {} x {} pixels, where {} x {} was expected", source.size.width,
         source.size.height, source_.width, source_.height);
  }
  const auto ring_row = [&](size_t y) { return &ring_[y % rows_.taps * 4 * padded_width_]; };
  std::vector<const int16_t*> inputs(rows_.taps);
  int filtered = 0;  // Source rows above this one are in the ring, or are no longer needed.
  for (size_t y = 0; y < rows_.first.size(); ++y) {
    const int first = rows_.first[y];
    const auto end = static_cast<int>(std::min<size_t>(first + rows_.taps, source_.height));
    for (filtered = std::max(filtered, first); filtered < end; ++filtered) {
      std::memcpy(line_.data(), source.row(filtered), size_t{3} * source_.width);
      filter_across(line_.data(), column_offsets_.data(), column_weights_.data(), column_pairs_,
                    padded_width_, fraction_bits_, ring_row(filtered));
    }
    for (size_t tap = 0; tap < rows_.taps; ++tap) inputs[tap] = ring_row(first + tap);
    filter_down(inputs.data(), &rows_.weights[y * rows_.taps], rows_.taps / 2, padded_width_,
                fraction_bits_, result_.data());
    sink(static_cast<int>(y), result_.data());
  }
}

void resize_into(const ImageView& source, ImageSize size, Filter filter, uint8_t* out,
                 size_t stride) {
  if (source.size == size) {
    for (int y = 0; y < size.height; ++y) {
      std::copy_n(source.row(y), size_t{3} * size.width, out + y * stride);
    }
    return;
  }
  Resizer(source.size, {0, 0, source.size.width, source.size.height}, size, filter)
      .run(source, [&](int y, uint8_t* row) { pack_rgb(row, size.width, out + y * stride); });
}

Image resize(const ImageView& source, ImageSize size, Filter filter) {
  Image image(size);
  resize_into(source, size, filter, image.pixels.data(), image.stride());
  return image;
}

}  // namespace boresight::detail
