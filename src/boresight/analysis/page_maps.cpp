// Label maps as rows and drawings for the report's page.
#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "boresight/analysis/page_columns.h"
#include "boresight/analysis/page_rows.h"
#include "boresight/core/parallel.h"
#include "boresight/eval/paired_maps.h"
#include "boresight/protocols/map_protocol.h"

namespace boresight::detail {
namespace {

constexpr size_t kLongestMapSide = 512;
// A class is a label, or for segments a category of the truth's table. This is neither: such true
// pixels are ignored, and such predicted ones are void.
constexpr int32_t kUnlabelled = INT32_MIN;
using ClassPair = std::pair<int32_t, int32_t>;

// One image's true map, side 0, and its prediction, side 1.
class ClassMaps {
 public:
  ClassMaps(const Evaluation& scored, const std::array<MapFile, 2>& files)
      : protocol_(*scored.map_protocol()),
        pair_(upright(read_label_map(files[0].path, protocol_.png_labels())),
              read_label_map(files[1].path, protocol_.png_labels())) {
    for (size_t side = 0; side < 2; ++side) {
      for (const Segment& segment : files[side].segments) {
        if (side == 0 && segment.crowd) continue;
        segments_[side][segment.id] = scored.truth().table.category_ids.find(segment.category_id);
      }
      starts_[side].push_back(0);
      for (size_t i = 0; i < map(side).runs.size(); ++i) {
        if (map(side).runs[i].end == width()) starts_[side].push_back(i + 1);
      }
    }
  }

  [[nodiscard]] size_t width() const { return pair_.truth.width(); }
  [[nodiscard]] size_t height() const { return pair_.truth.shape.end()[-2]; }
  [[nodiscard]] size_t slices() const { return pair_.truth.size() / width() / height(); }
  [[nodiscard]] const LabelRun* line(size_t side, size_t slice, size_t y) const {
    return &map(side).runs[starts_[side][slice * height() + y]];
  }
  [[nodiscard]] int32_t class_of(size_t side, int32_t label) const {
    if (!protocol_.takes_segments())
      return protocol_.class_of(label, side == 0).value_or(kUnlabelled);
    const auto found = segments_[side].find(label);
    return found == segments_[side].end() ? kUnlabelled : found->second;
  }

 private:
  static LabelMap upright(LabelMap map) {
    return map.column_major && map.shape.size() == 2 ? transposed(map) : std::move(map);
  }
  [[nodiscard]] const LabelMap& map(size_t side) const {
    return side == 0 ? pair_.truth : pair_.predicted;
  }

  const MapProtocol& protocol_;
  MapPair pair_;
  std::array<std::unordered_map<int64_t, int32_t>, 2> segments_;
  std::array<std::vector<size_t>, 2> starts_;  // Of each line's runs.
};

// The pixels of one true and one predicted class.
struct PixelRegion {
  uint64_t pixels = 0;
  // In the slice where it is largest:
  size_t slice = 0;
  uint64_t slice_pixels = 0;
  std::array<size_t, 4> corners = {SIZE_MAX, SIZE_MAX, 0, 0};
};

struct ImageRegions {
  std::map<ClassPair, PixelRegion> regions;
  size_t pixels = 0;
};

ImageRegions regions_of(const ClassMaps& maps) {
  ImageRegions all{.pixels = maps.width() * maps.height() * maps.slices()};
  for (size_t slice = 0; slice < maps.slices(); ++slice) {
    std::map<ClassPair, PixelRegion> own;
    for (size_t y = 0; y < maps.height(); ++y) {
      const LabelRun* truth = maps.line(0, slice, y);
      const LabelRun* predicted = maps.line(1, slice, y);
      for (size_t x = 0; x < maps.width();) {
        const size_t end = std::min(truth->end, predicted->end);
        PixelRegion& region =
            own[{maps.class_of(0, truth->label), maps.class_of(1, predicted->label)}];
        auto& [left, top, right, bottom] = region.corners;
        region.slice_pixels += end - x;
        region.corners = {std::min(left, x), std::min(top, y), std::max(right, end), y + 1};
        truth += truth->end == end ? 1 : 0;
        predicted += predicted->end == end ? 1 : 0;
        x = end;
      }
    }
    for (const auto& [classes, region] : own) {
      if (classes.first == kUnlabelled) continue;
      PixelRegion& kept = all.regions[classes];
      kept.pixels += region.slice_pixels;
      if (region.slice_pixels > kept.slice_pixels)
        kept = {kept.pixels, slice, region.slice_pixels, region.corners};
    }
  }
  return all;
}

// Samples one map on a grid: runs of segments, and each segment's place among `classes`, or null.
void write_map(JsonWriter& json, const ClassMaps& maps, size_t side, size_t slice, ImageSize grid,
               const std::map<int32_t, uint32_t>& classes) {
  std::unordered_map<int32_t, uint32_t> segment_of;
  std::vector<uint32_t> lengths, segments;
  json.begin_object().key("classes").begin_array();
  const auto centre = [](size_t i, size_t cells, size_t extent) {
    return (2 * i + 1) * extent / (2 * cells);
  };
  std::optional<int32_t> last;
  for (int y = 0; y < grid.height; ++y) {
    const LabelRun* run = maps.line(side, slice, centre(y, grid.height, maps.height()));
    for (int x = 0; x < grid.width; ++x) {
      while (run->end <= centre(x, grid.width, maps.width())) ++run;
      if (run->label == last && lengths.back() < UINT8_MAX) {
        ++lengths.back();
        continue;
      }
      last = run->label;
      const auto [entry, is_new] = segment_of.try_emplace(run->label, segment_of.size());
      lengths.push_back(1);
      segments.push_back(entry->second);
      if (!is_new) continue;
      const int32_t own = maps.class_of(side, run->label);
      const auto found = side == 0 && own == kUnlabelled ? classes.end() : classes.find(own);
      json.value(found == classes.end() ? std::nullopt : std::optional(found->second));
    }
  }
  write_column(json.end_array().key("lengths"), lengths);
  write_column(json.key("segments"), segments);
  json.end_object();
}

MapDrawing drawing_of(const ClassMaps& maps, size_t slice,
                      const std::map<int32_t, uint32_t>& classes, size_t most_bytes) {
  const size_t longest = std::max(maps.width(), maps.height());
  for (size_t side = std::min(longest, kLongestMapSide);; side = side * 2 / 3) {
    const auto scaled = [&](size_t own) { return std::max<int>(1, own * side / longest); };
    const ImageSize grid{scaled(maps.width()), scaled(maps.height())};
    JsonWriter json;
    json.begin_object().key("columns").value(grid.width).key("lines").value(grid.height);
    if (maps.slices() > 1) json.key("slice").value(slice);
    write_map(json.key("truth"), maps, 0, slice, grid, classes);
    write_map(json.key("predicted"), maps, 1, slice, grid, classes);
    std::string text = json.end_object().take();
    if (text.size() <= most_bytes || side <= 32)
      return {{static_cast<int>(maps.width()), static_cast<int>(maps.height())}, std::move(text)};
  }
}

// Gives each class that occurs a place, in order, and its name.
std::map<int32_t, uint32_t> number_classes(std::span<const ImageRegions> images,
                                           const Evaluation& scored,
                                           std::vector<std::string>& names) {
  std::map<int32_t, uint32_t> places;
  for (const ImageRegions& image : images) {
    for (const auto& [classes, region] : image.regions)
      places[classes.first] = places[classes.second] = 0;
  }
  const Truth& truth = scored.truth();
  for (auto& [own, place] : places) {
    place = names.size();
    if (own == kUnlabelled) {
      names.emplace_back("(void)");
    } else if (!scored.map_protocol()->takes_segments()) {
      names.push_back(std::to_string(own));
    } else {
      const uint32_t slot = truth.category_slot[own];
      names.push_back(slot == kNone ? truth.table.categories[own].name
                                    : truth.catalog.categories[slot].name);
    }
  }
  return places;
}

}  // namespace

PageRows label_map_rows(const Evaluation& scored, const Findings& findings,
                        const std::filesystem::path& results) {
  const Truth& truth = scored.truth();
  const MapProtocol& protocol = *scored.map_protocol();
  const MapFiles found = protocol.list_maps(results, false, scored.threads());
  const std::vector<const MapFile*> predictions = predictions_for(protocol.truth_files(), found);
  std::vector<std::array<MapFile, 2>> files;
  for (const uint32_t file : truth.table_image)
    files.push_back({protocol.truth_files().files[file], *predictions[file]});
  std::vector<ImageRegions> images(files.size());
  parallel_for(files.size(), scored.threads(), [&](size_t slot, size_t) {
    images[slot] = regions_of(ClassMaps(scored, files[slot]));
  });

  PageRows page{.truth = &truth.table};
  const std::map<int32_t, uint32_t> classes = number_classes(images, scored, page.class_names);
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> totals;
  std::vector<std::pair<size_t, size_t>> shown;  // The slot and slice of each of the page's images.
  std::vector<uint32_t> first_of_slot;
  std::vector<PageRow> objects;
  for (size_t slot = 0; slot < images.size(); ++slot) {
    std::vector<std::pair<ClassPair, PixelRegion>> regions(images[slot].regions.begin(),
                                                           images[slot].regions.end());
    std::ranges::stable_sort(regions, std::greater(),
                             [](const auto& r) { return r.second.pixels; });
    std::map<size_t, uint32_t> image_of_slice;
    const auto image_of = [&](size_t slice) {
      const auto [entry, is_new] = image_of_slice.try_emplace(slice, page.images.size());
      if (is_new) {
        const Id& id = truth.catalog.images[slot];
        const std::string& name = truth.image(slot).file_name;
        page.images.push_back({id, name.empty() ? id.str() : name, truth.table_image[slot]});
        shown.emplace_back(slot, slice);
      }
      return entry->second;
    };
    first_of_slot.push_back(page.images.size());
    for (const auto& [pair, region] : regions) {
      const std::pair cell(classes.at(pair.first), classes.at(pair.second));
      totals[cell] += region.pixels;
      if (cell.first == cell.second) continue;
      const auto [left, top, right, bottom] = region.corners;
      const auto real = [](uint64_t value) { return static_cast<double>(value); };
      PageRow row{.image = image_of(region.slice),
                  .category = cell.first,
                  .kind = kObjectRow,
                  .score = real(region.pixels) / real(images[slot].pixels),
                  .size = std::sqrt(real(region.slice_pixels)),
                  .box = {real(left), real(top), real(right - left), real(bottom - top)}};
      objects.push_back(row);
      row.category = cell.second;
      row.kind = kWrongClass;
      row.object = objects.size() - 1;
      page.rows.push_back(row);
    }
    if (image_of_slice.empty()) (void)image_of(0);
  }
  std::ranges::stable_sort(page.rows, std::greater(), &PageRow::score);
  page.first_object = page.rows.size();
  page.rows.insert(page.rows.end(), objects.begin(), objects.end());
  page.first_rival = page.rows.size();
  for (const auto& [cell, pixels] : totals)
    page.matrix.push_back({cell.first, cell.second, pixels});
  for (const LoneScore& image : findings.lowest)
    page.worst.push_back(first_of_slot[truth.image_slot[truth.table.image_ids.find(image.id)]]);
  page.draw_maps = [&scored, classes, files = std::move(files), shown = std::move(shown)](
                       uint32_t image, size_t most_bytes) {
    const auto [slot, slice] = shown[image];
    return drawing_of(ClassMaps(scored, files[slot]), slice, classes, most_bytes);
  };
  return page;
}

}  // namespace boresight::detail
