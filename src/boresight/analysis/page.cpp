#include "boresight/analysis/page.h"

#include <cmath>
#include <map>

#include "boresight/analysis/page_columns.h"
#include "boresight/analysis/page_shapes.h"
#include "boresight/analysis/page_template.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kDataMark = "/* data */";
// For masks, keypoints and rotated boxes. Linked pictures leave more room for them.
constexpr size_t kShapeBytes = 2000000;
constexpr size_t kLinkedShapeBytes = 9000000;

// In thousandths, without the zeros at the end: 1,203 classes have 3,609 curves.
void write_curve(JsonWriter& json, std::span<const double> heights) {
  json.begin_array();
  for (size_t i = 0; i < heights.size() && heights[i] > 0; ++i)
    json.value(std::lround(1000 * heights[i]));
  json.end_array();
}

std::string base_name(const std::filesystem::path& path) {
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

// What only the page needs.
void write_drawings(JsonWriter& json, const Findings& findings) {
  json.key("version").value(version()).key("images").value(findings.images);
  json.key("unit").value(findings.recipe.join ? "video" : "image");
  json.key("truth").value(base_name(findings.truth.table.source));
  json.key("results").value(base_name(findings.results_source));
  json.key("base").value(findings.losses ? findings.losses->base : std::nullopt);
  json.key("views").begin_array();
  for (const Recipe::View& view : findings.recipe.views) json.value(view.name);
  json.end_array().key("sweep").begin_array();
  for (const WorkingPoint& point : findings.sweep) {
    write_point(json.begin_object(), point);
    json.end_object();
  }
  json.end_array().key("classes").begin_array();
  for (size_t i = 0; i < findings.classes.size(); ++i) {
    json.begin_object().key("name").value(class_name(findings, i));
    json.key("objects").value(findings.classes[i].best.objects).key("curves").begin_array();
    for (const std::vector<double>& curve : findings.classes[i].curves) {
      if (curve.empty()) {
        json.raw("null");
      } else {
        write_curve(json, curve);
      }
    }
    json.end_array().end_object();
  }
  json.end_array();
}

// Rounded down, so that a filter on whole numbers is exact. NaN gives 0.
uint32_t whole_below(double value, double most) {
  return static_cast<uint32_t>(std::fmin(std::fmax(value, 0), most));
}

// Each corner in 32768ths of the picture's side, from half a side before it.
std::vector<uint32_t> box_column(const PageRows& page, const PagePictures& pictures) {
  std::vector<uint32_t> values;
  for (uint32_t row = 0; row < page.rows.size(); ++row) {
    const ImageSize size = pictures.of_images[page.rows[row].image].size;
    if (size.area() == 0) continue;
    const auto [left, top, right, bottom] = corners_of(box_in_picture(page, row, size));
    for (const double share :
         {left / size.width, top / size.height, right / size.width, bottom / size.height})
      values.push_back(whole_below((share + 0.5) * 32768 + 0.5, UINT16_MAX));
  }
  return values;
}

void write_row_columns(JsonWriter& json, const PageRows& page) {
  const auto write = [&](const char* name, const auto& items, const auto& value_of) {
    std::vector<decltype(value_of(items[0]))> values;
    values.reserve(items.size());
    for (const auto& item : items) values.push_back(value_of(item));
    write_column(json.key(name), values);
  };
  const double unit = page.in_pixels ? 1 : 100;
  write("image", page.rows, [](const PageRow& row) { return row.image; });
  write("class", page.rows, [](const PageRow& row) { return row.category; });
  write("kind", page.rows, [](const PageRow& row) { return uint32_t{row.kind}; });
  write("object", page.rows, [](const PageRow& row) { return row.object + 1; });  // kNone gives 0.
  write("score", page.rows, [](const PageRow& row) { return row.score; });
  write("iou", page.rows,
        [](const PageRow& row) { return whole_below(100 * row.iou + 1e-9, 100); });
  write("size", page.rows,
        [&](const PageRow& row) { return whole_below(unit * row.size, UINT16_MAX); });
  write_column(json.key("near_score"), page.near_scores);
  write_column(json.key("paired_rows"), page.paired);
  if (!page.changes) return;
  write("change_row", *page.changes, [](const RowChange& change) { return change.row; });
  write("change_kind", *page.changes,
        [](const RowChange& change) { return uint32_t{change.kind}; });
  write("change_score", *page.changes, [](const RowChange& change) { return change.score; });
}

void write_pictures(JsonWriter& json, const PagePictures& pictures) {
  json.key("pictures").begin_array();
  for (const auto& [size, link, jpeg, maps] : pictures.of_images) {
    if (size.area() == 0) {
      json.raw("null");
      continue;
    }
    json.begin_object().key("width").value(size.width).key("height").value(size.height);
    if (!link.empty()) json.key("link").value(link);
    if (!jpeg.empty()) json.key("jpeg").value(jpeg);
    if (!maps.empty()) json.key("maps").raw(maps);
    json.end_object();
  }
  json.end_array().key("crops").begin_array();
  for (const auto& [row, crop, is_sharper] : pictures.crops) {
    const auto [left, top, width, height] = crop.region;
    json.begin_array().value(row).begin_object();
    json.key("region").array(std::array{left, top, width, height}).key("jpeg").value(crop.jpeg);
    json.key("is_sharper").value(is_sharper).end_object().end_array();
  }
  json.end_array();
}

// For each of the page's images, the place of its slice. Empty without slices.
std::vector<uint32_t> slices_of_images(const ReportParts& parts) {
  if (!parts.slices) return {};
  std::map<Id, uint32_t> of_id;
  for (uint32_t i = 0; i < parts.slices->slices.size(); ++i) {
    for (const Id& id : parts.slices->slices[i].images) of_id[id] = i;
  }
  std::vector<uint32_t> places;
  for (const PageImage& image : parts.rows->images)
    places.push_back(of_id.try_emplace(image.id, kMaxSlices + 2).first->second);
  return places;
}

}  // namespace

std::string rows_json(const ReportParts& parts, const ReportOptions& options,
                      std::vector<std::string>& warnings) {
  if (!parts.rows) return "null";
  const PageRows& page = *parts.rows;
  const std::vector<uint32_t> slice_of = slices_of_images(parts);
  const PagePictures pictures = pictures_for(page, slice_of, options, warnings);
  const ShapeKind& shape = shape_kind(parts.settings);

  JsonWriter json;
  json.begin_object().key("of_pixels").value(page.draw_maps != nullptr);
  json.key("linked").value(options.link_images).key("measure").value(shape.measure);
  json.key("size_unit").value(page.in_pixels ? "pixels" : "% of the image");
  json.key("first_object").value(page.first_object).key("first_rival").value(page.first_rival);
  json.key("class_names").array(page.class_names).key("worst").array(page.worst);
  json.key("image_ids").begin_array();
  for (const PageImage& image : page.images) json.value(image.id.str());
  json.end_array().key("image_names").begin_array();
  for (const PageImage& image : page.images) json.value(image.name);
  json.end_array().key("slice_names").begin_array();
  for (size_t i = 0; parts.slices && i < parts.slices->slices.size(); ++i)
    json.value(parts.slices->slices[i].value);
  json.end_array().key("matrix").begin_array();
  for (const auto& [truth, predicted, count] : page.matrix)
    json.begin_array().value(truth).value(predicted).value(count).end_array();
  write_row_columns(json.end_array().key("columns").begin_object(), page);
  write_column(json.key("slice"), slice_of);
  write_column(json.key("box"), box_column(page, pictures));
  write_pictures(json.end_object(), pictures);
  const size_t only_boxes = write_shapes(json.key("shapes"), page, pictures, shape.column,
                                         options.link_images ? kLinkedShapeBytes : kShapeBytes);
  return json.key("only_boxes").value(only_boxes).end_object().take();
}

std::string page_of(const ReportParts& parts, std::string_view report, std::string_view rows) {
  JsonWriter json;
  write_drawings(json.begin_object(), parts.findings);
  if (parts.slices) json.key("by").value(parts.slices->key);
  if (parts.against) json.key("rival").value(base_name(parts.against->findings.results_source));
  const std::string data = json.key("report").raw(report).key("rows").raw(rows).end_object().take();

  // Users' text is only in the data. Without a "<" it cannot end its element, and the page's script
  // sets it as text alone.
  const std::string_view blank = page_template();
  const size_t mark = blank.find(kDataMark);
  std::string page(blank.substr(0, mark));
  page.reserve(blank.size() + data.size());
  for (size_t from = 0; from < data.size();) {
    const size_t to = std::min(data.find('<', from), data.size());
    page.append(data, from, to - from).append(to < data.size() ? "\\u003c" : "");
    from = to + 1;
  }
  return page += blank.substr(mark + kDataMark.size());
}

}  // namespace boresight::detail
