#include "boresight/formats/labelme.h"

#include <cmath>
#include <utility>

#include "boresight/core/error.h"
#include "boresight/core/parallel.h"
#include "boresight/formats/drawn_shapes.h"
#include "boresight/image/image.h"
#include "boresight/io/base64.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {
namespace {

// A member of "shapes", as it stands.
struct LabelmeRecord {
  std::string label;
  std::string type = "polygon";  // The oldest files have nothing else, and do not say so.
  std::string group;
  std::string mask;
  Ring points;
};

struct LabelmeImage {
  ImageInfo info;
  std::vector<DrawnShape> shapes;
  size_t ignored = 0;
  bool is_other_json = false;
};

LabelmeRecord read_labelme_record(JsonScanner& json, ObjectLayout& layout) {
  enum Key { kLabel, kPoints, kType, kGroup, kMask };
  LabelmeRecord record;
  json.members(layout, [&](int key) {
    if (json.take("null")) return;
    if (key == kLabel) record.label = json.string("label");
    if (key == kType) record.type = json.string("shape_type");
    if (key == kGroup) record.group = json.id("group_id").str();
    if (key == kMask) record.mask = json.string("mask");
    if (key != kPoints) return;
    json.elements("points", [&] {
      const size_t before = record.points.size();
      json.elements("a point", [&] { record.points.push_back(json.number("a point")); });
      if (record.points.size() != before + 2) json.refuse("a point must be [x, y]");
    });
  });
  return record;
}

Edges labelme_mask(const LabelmeRecord& record, const ImageInfo& image) {
  const Image patch = decode_image(decode_base64(record.mask, "its mask"), "its mask");
  const Corners place = ring_extent(record.points);
  return placed_patch(
      {patch.pixels.data(), static_cast<uint32_t>(patch.size.height),
       static_cast<uint32_t>(patch.size.width), static_cast<ptrdiff_t>(patch.stride()), 3},
      std::llrint(place.x1), std::llrint(place.y1), image);
}

DrawnShape labelme_shape(const LabelmeRecord& record, const ImageInfo& image) {
  const Ring& p = record.points;
  const std::string& type = record.type;
  const auto require = [&](bool enough, const char* wanted) {
    if (!enough) fail("a {} has {}, but this has {}; draw it again", type, wanted, p.size() / 2);
  };
  if (record.label.empty()) fail("there is no label; add one");
  for (const double value : p) check_polygon_coordinate(value);
  DrawnShape shape{.label = unicode_name(record.label), .group = record.group};
  if (type == "rectangle") {
    // Any two opposite corners; or, from X-AnyLabeling, all four.
    require(p.size() == 4 || p.size() == 8, "2 points");
    shape.box = ring_extent(p);
  } else if (type == "polygon" || type == "oriented_rectangle" || type == "rotation") {
    if (p.size() < 6) shape.unusable_kind = "polygon of under 3 points";
    shape.ring = p;
  } else if (type == "circle") {
    require(p.size() == 4, "2 points");
    const double radius = std::hypot(p[2] - p[0], p[3] - p[1]);
    shape.ring = ellipse_ring(p[0], p[1], radius, radius);
  } else if (type == "mask") {
    require(p.size() == 4, "2 points");
    shape.pixels = labelme_mask(record, image);
  } else if (type == "point") {
    require(p.size() == 2, "1 point");
    shape.points = {{std::exchange(shape.label, {}), p[0], p[1], 2}};
  } else {
    shape.unusable_kind = type;
  }
  return shape;
}

uint32_t read_labelme_side(JsonScanner& json, const std::string& key) {
  const double side = json.take("null") ? 0 : json.number(key);
  if (!(side >= 0 && side <= INT32_MAX)) json.refuse(str("{} must be a number of pixels", key));
  return static_cast<uint32_t>(side);
}

LabelmeImage read_labelme_file(const std::filesystem::path& path) {
  const Input input(path);
  JsonFile file(input);
  if (file.peek() == '[') return {.is_other_json = true};
  ObjectLayout layout({"label", "points", "shape_type", "group_id", "mask"});
  std::optional<std::vector<LabelmeRecord>> records;
  LabelmeImage image;
  ImageInfo& info = image.info;
  std::string stated;
  file.members([&](const std::string& key) {
    file.scan([&](JsonScanner& json) {
      if (key == "shapes") {
        records.emplace();
        json.elements(key, [&] { records->push_back(read_labelme_record(json, layout)); });
      } else if (key == "imagePath") {
        stated = json.take("null") ? "" : json.string(key);
      } else if (key == "imageWidth" || key == "imageHeight") {
        (key == "imageWidth" ? info.width : info.height) = read_labelme_side(json, key);
      } else {
        json.skip_value();
      }
    });
  });
  file.finish();
  if (!records) return {.is_other_json = true};

  // Files get renamed and moved, and imagePath does not follow.
  std::ranges::replace(stated, '\\', '/');
  const std::filesystem::path named = std::filesystem::path(stated).lexically_normal();
  const std::string own = std::string(stem_of(path.native())) + named.extension().native();
  info.label_file = path;
  info.file_name = named.has_extension() ? own : "";
  for (const auto& name : {named.parent_path() / own, std::filesystem::path(own), named}) {
    std::error_code ignored;
    if (!is_regular_file(path.parent_path() / name, ignored)) continue;
    info.picture = path.parent_path() / name;
    info.file_name = name.filename();
    break;
  }
  if ((info.width == 0 || info.height == 0) && !info.picture.empty()) {
    const ImageSize size = read_image_size(info.picture);
    info.width = size.width;
    info.height = size.height;
  }

  for (size_t i = 0; i < records->size(); ++i) {
    const std::string place = str("{}: shape {}", input.name(), i + 1);
    if ((*records)[i].label == "__ignore__") {
      ++image.ignored;
      continue;
    }
    try {
      image.shapes.push_back(labelme_shape((*records)[i], info));
    } catch (const InvalidInput& error) {
      fail("{}: {}", place, error.what());
    }
    image.shapes.back().place = place;
  }
  return image;
}

}  // namespace

bool starts_as_labelme(const Input& input) {
  bool fits = false;
  try {
    JsonFile(input).scan([&](JsonScanner& json) {
      // Other formats' long values are arrays, so the first array ends the search.
      for (bool more = json.take('{'); more && !fits; more = json.take(',')) {
        const std::string_view key = json.key();
        fits = key == "shapes" || key == "imagePath" || key == "imageData";
        const bool colour = key == "lineColor" || key == "fillColor";
        if (fits || (json.peek() == '[' && !colour)) return;
        json.skip_value();
      }
    });
  } catch (const Error&) {
    return false;
  }
  return fits;
}

bool is_labelme_file(const std::filesystem::path& file) {
  try {
    std::error_code ignored;
    return is_regular_file(file, ignored) && starts_as_labelme(Input(file));
  } catch (const Error&) {
    return false;
  }
}

Table read_labelme(std::span<const std::string> files, const std::string& source, size_t threads,
                   Problems* problems) {
  std::vector<std::optional<LabelmeImage>> images(files.size());
  parallel_for(files.size(), threads, [&](size_t i, size_t) {
    attempt(problems, Problems::kBadLabel, [&] { images[i] = read_labelme_file(files[i]); });
  });
  DrawnObjects objects(source);
  Omissions others;
  size_t ignored = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::optional<LabelmeImage> image = std::exchange(images[i], {});
    if (!image) continue;
    if (image->is_other_json) {
      others.add("JSON files passed over, since they have no \"shapes\"",
                 [&] { return printable(files[i]); });
      continue;
    }
    attempt(problems, Problems::kBadLabel,
            [&] { objects.add_image(i, image->info, image->shapes); });
    ignored += image->ignored;
  }
  Table table = std::move(objects).finish();
  others.tell(table.warnings);
  if (ignored > 0) {
    table.notes.push_back(
        str("{}: {} labelled __ignore__ passed over.", source, counted(ignored, "shape")));
  }
  return table;
}

}  // namespace boresight::detail
