#include "boresight/image/fingerprint.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

constexpr int kMostCellDifference = 12;  // In levels of 255.
constexpr double kMostRelativeError = 0.1;
constexpr int kLeastDecodedSide = 48;
constexpr size_t kLeafSize = 8;

// A triangular window, three cells wide. It blurs enough that the pixel grid does not show.
struct CellWindow {
  int first = 0;
  std::vector<float> weights;
};

// `extent` is the picture's length in pixels. A reduced JPEG's last pixel reaches beyond it.
std::vector<CellWindow> cell_windows(int pixels, double extent) {
  std::vector<CellWindow> windows(Fingerprint::kSide);
  const double step = extent / Fingerprint::kSide;
  const double radius = std::max(1.5 * step, 1.0);
  for (int cell = 0; cell < Fingerprint::kSide; ++cell) {
    const double centre = (cell + 0.5) * step;
    CellWindow& window = windows[cell];
    window.first = std::max(0, static_cast<int>(std::lround(centre - radius)));
    double total = 0;
    for (int i = window.first; i < pixels && i + 0.5 < centre + radius; ++i) {
      const double weight = (radius - std::abs(i + 0.5 - centre)) * std::min(1.0, extent - i);
      window.weights.push_back(static_cast<float>(weight));
      total += weight;
    }
    for (float& weight : window.weights) weight = static_cast<float>(weight / total);
  }
  return windows;
}

void add_weighted_row(const uint8_t* __restrict row, float weight, float* __restrict sums,
                      size_t count) {
  constexpr size_t kBlock = 16;  // A fixed length lets the compiler use vectors.
  size_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    for (size_t j = 0; j < kBlock; ++j) sums[i + j] += weight * static_cast<float>(row[i + j]);
  }
  for (; i < count; ++i) sums[i] += weight * static_cast<float>(row[i]);
}

// resize() cannot take an extent that ends inside a pixel.
Image miniature_of(const Image& image, const ImageHeader& header) {
  const double scale = 1.0 / header.reduction;
  const auto columns = cell_windows(image.size.width, header.size.width * scale);
  const auto rows = cell_windows(image.size.height, header.size.height * scale);
  Image miniature({Fingerprint::kSide, Fingerprint::kSide});
  std::vector<float> line(image.stride());
  uint8_t* out = miniature.pixels.data();
  for (const CellWindow& row : rows) {
    std::ranges::fill(line, 0.0F);
    for (int y = row.first; const float weight : row.weights)
      add_weighted_row(image.view().row(y++), weight, line.data(), line.size());
    for (const CellWindow& column : columns) {
      float red = 0.5F, green = 0.5F, blue = 0.5F;  // The halves round.
      for (const float* in = &line[size_t{3} * column.first]; const float weight : column.weights) {
        red += weight * *in++;
        green += weight * *in++;
        blue += weight * *in++;
      }
      for (const float value : {red, green, blue}) *out++ = static_cast<uint8_t>(value);
    }
  }
  return oriented(miniature, header.orientation);
}

}  // namespace

Fingerprint fingerprint_of(std::string_view bytes, std::string_view name, Image& scratch) {
  const ImageHeader header = decode_stored(bytes, name, &scratch, kLeastDecodedSide);
  const Image miniature = miniature_of(scratch, header);
  Fingerprint print{.size = header.shown_size()};

  constexpr size_t kSide = Fingerprint::kSide;
  constexpr size_t kBlock = kSide / Fingerprint::kColourSide;
  constexpr size_t kCells = Fingerprint::kBrightnessCells;
  std::array<int, std::tuple_size_v<decltype(print.cells)> - kCells> colours{};
  double sum = 0, squares = 0;
  for (size_t cell = 0; cell < kCells; ++cell) {
    const uint8_t* rgb = &miniature.pixels[3 * cell];
    const int brightness = (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2] + 128) >> 8;  // As in JPEG.
    print.cells[cell] = brightness;
    sum += brightness;
    squares += brightness * brightness;
    const size_t block = cell / kSide / kBlock * Fingerprint::kColourSide + cell % kSide / kBlock;
    colours[2 * block] += rgb[0] - brightness + 256;
    colours[2 * block + 1] += rgb[2] - brightness + 256;
  }
  for (size_t i = 0; i < colours.size(); ++i)
    print.cells[kCells + i] = colours[i] / (2 * kBlock * kBlock);
  print.contrast = static_cast<float>(std::sqrt((squares - sum * sum / kCells) / kCells));
  return print;
}

bool look_alike(const Fingerprint& a, const Fingerprint& b) {
  if (a.is_blank() || b.is_blank()) return false;
  constexpr size_t kBlock = 64;
  int squares = 0;
  for (size_t start = 0; start < a.cells.size(); start += kBlock) {
    int most = 0;
    for (size_t i = 0; i < kBlock; ++i) {
      const int difference = std::abs(a.cells[start + i] - b.cells[start + i]);
      most = std::max(most, difference);
      squares += difference * difference;
    }
    if (most > kMostCellDifference) return false;
  }
  const double error =
      std::sqrt(static_cast<double>(squares) / static_cast<double>(a.cells.size()));
  return error <= kMostRelativeError * std::min(a.contrast, b.contrast);
}

size_t CopyIndex::original_of(const Fingerprint& print, size_t id) {
  if (print.is_blank()) return id;
  // Branches still to search, by how far a copy there would have to differ. The nearest is first.
  using Branch = std::pair<int, size_t>;
  std::priority_queue<Branch, std::vector<Branch>, std::greater<>> branches;
  branches.emplace(0, 0);
  size_t own_leaf = 0;
  for (const size_t limit = comparisons_ + kMostComparisons; !branches.empty();) {
    auto [distance, at] = branches.top();
    branches.pop();
    while (nodes_[at].children != 0) {
      const Node& node = nodes_[at];
      const int above = print.cells[node.cell] - node.threshold;
      const int gap = above > 0 ? above : 1 - above;
      if (gap <= kMostCellDifference)
        branches.emplace(distance + gap * gap, node.children + (above > 0 ? 0 : 1));
      at = node.children + (above > 0 ? 1 : 0);
    }
    if (distance == 0) own_leaf = at;
    if (comparisons_ + nodes_[at].members.size() > limit) break;
    for (const Original* member : nodes_[at].members) {
      ++comparisons_;
      if (look_alike(print, member->print)) return member->id;
    }
  }
  nodes_[own_leaf].members.push_back(&originals_.emplace_back(Original{print, id}));
  if (nodes_[own_leaf].members.size() > kLeafSize) split(own_leaf);
  return id;
}

// At the middle of the cell that varies most. Some cell does vary, since no member is a copy.
void CopyIndex::split(size_t leaf) {
  const std::vector<const Original*> members = std::move(nodes_[leaf].members);
  auto low = members[0]->print.cells;
  auto high = low;
  for (const Original* member : members) {
    for (size_t cell = 0; cell < low.size(); ++cell) {
      low[cell] = std::min(low[cell], member->print.cells[cell]);
      high[cell] = std::max(high[cell], member->print.cells[cell]);
    }
  }
  size_t widest = 0;
  for (size_t cell = 1; cell < low.size(); ++cell) {
    if (high[cell] - low[cell] > high[widest] - low[widest]) widest = cell;
  }
  const size_t children = nodes_.size();
  const int threshold = (low[widest] + high[widest]) / 2;
  nodes_[leaf] = {children, widest, threshold};
  nodes_.resize(children + 2);
  for (const Original* member : members)
    nodes_[children + (member->print.cells[widest] > threshold ? 1 : 0)].members.push_back(member);
}

}  // namespace boresight::detail
