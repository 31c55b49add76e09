#include "boresight/formats/cvat.h"

#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/formats/drawn_shapes.h"
#include "boresight/io/encoding.h"
#include "boresight/io/input.h"

namespace boresight::detail {
namespace {

constexpr int64_t kMaxCvatFrames = 2'000'000;
constexpr int64_t kMaxCvatMaskPixels = int64_t{1} << 28;

std::string cvat_text(pugi::xml_node node, const char* name) {
  if (*node.attribute(name).value() == '\0') fail("<{}> has no {}; add it", node.name(), name);
  return node.attribute(name).value();
}

double cvat_number(pugi::xml_node node, const char* name) {
  const double value = parse_number(cvat_text(node, name), name);
  check_polygon_coordinate(value);
  return value;
}

int64_t cvat_count(std::string_view text, std::string_view name) {
  const double value = parse_number(text, name);
  if (value < 0 || value > INT32_MAX || value != std::floor(value))
    fail("{} is {}; it must be a whole number from 0 to {}", name, value, INT32_MAX);
  return static_cast<int64_t>(value);
}

// 0 if the text is empty.
uint32_t cvat_side(std::string_view text, std::string_view name) {
  return text.empty() ? 0 : static_cast<uint32_t>(cvat_count(text, name));
}

bool cvat_flag(pugi::xml_node node, const char* name) { return node.attribute(name).as_bool(); }

// From "x,y;x,y".
Ring cvat_points(pugi::xml_node node) {
  Ring ring;
  for (const std::string& point : split(cvat_text(node, "points"), ';')) {
    const std::vector<std::string> pair = split(point, ',');
    if (pair.size() != 2) fail("{} is no point; write points as x,y;x,y", quote(point));
    for (const std::string& value : pair) {
      ring.push_back(parse_number(value, "points"));
      check_polygon_coordinate(ring.back());
    }
  }
  return ring;
}

// Its runs go row by row through its own box, and start with background.
Edges cvat_mask(pugi::xml_node node, const ImageInfo& image) {
  const int64_t width = cvat_count(cvat_text(node, "width"), "width");
  const int64_t height = cvat_count(cvat_text(node, "height"), "height");
  if (width * height > kMaxCvatMaskPixels)
    fail("the mask has {} pixels, over the limit of {}", width * height, kMaxCvatMaskPixels);
  std::vector<int64_t> runs;
  int64_t total = 0;
  for (const std::string& run : split(cvat_text(node, "rle"), ','))
    total += runs.emplace_back(cvat_count(run, "rle"));
  if (total != width * height)
    fail("the mask's runs cover {} pixels, but it is {} x {}; export it again", total, width,
         height);
  std::vector<uint8_t> pixels;
  for (size_t i = 0; i < runs.size(); ++i) pixels.insert(pixels.end(), runs[i], i % 2);
  return placed_patch(
      {pixels.data(), static_cast<uint32_t>(height), static_cast<uint32_t>(width), width, 1},
      std::llrint(cvat_number(node, "left")), std::llrint(cvat_number(node, "top")), image);
}

void read_cvat_geometry(pugi::xml_node node, const ImageInfo& image, DrawnShape& shape) {
  const std::string_view kind = node.name();
  const double degrees = node.attribute("rotation") ? cvat_number(node, "rotation") : 0;
  const auto number = [&](const char* name) { return cvat_number(node, name); };
  if (kind == "box") {
    const Corners c{number("xtl"), number("ytl"), number("xbr"), number("ybr")};
    if (degrees == 0) {
      shape.box = c;
    } else {
      shape.ring = turned_ring({c.x1, c.y1, c.x2, c.y1, c.x2, c.y2, c.x1, c.y2}, (c.x1 + c.x2) / 2,
                               (c.y1 + c.y2) / 2, degrees);
    }
  } else if (kind == "ellipse") {
    const double x = number("cx");
    const double y = number("cy");
    shape.ring = turned_ring(ellipse_ring(x, y, std::abs(number("rx")), std::abs(number("ry"))), x,
                             y, degrees);
  } else if (kind == "polygon") {
    shape.ring = cvat_points(node);
    if (shape.ring.size() < 6) shape.unusable_kind = "polygon of under 3 points";
  } else if (kind == "mask") {
    shape.pixels = cvat_mask(node, image);
  } else if (kind == "skeleton" && node.child("points")) {
    for (const pugi::xml_node point : node.children("points")) {
      if (cvat_flag(point, "outside")) continue;
      const Ring place = cvat_points(point);
      shape.points.push_back({cvat_text(point, "label"), place[0], place[1],
                              cvat_flag(point, "occluded") ? 1.0 : 2.0});
    }
  } else {
    shape.unusable_kind = kind;
  }
}

class CvatReader {
 public:
  CvatReader(const XmlFile& xml, const std::filesystem::path& path, Problems* problems)
      : xml_(xml), path_(path), problems_(problems), objects_(printable(path.native())) {
    const pugi::xml_node meta = xml.root().child("meta");
    for (const char* name : {"task", "job", "project"}) {
      if (meta.child(name)) about_ = meta.child(name);
    }
    declare_labels();
  }

  Table read(const std::vector<std::string>& subsets) && {
    for (const pugi::xml_node image : xml_.root().children("image")) {
      if (subsets.empty() || std::ranges::count(subsets, image.attribute("subset").value()) > 0)
        read_image_element(image);
    }
    if (xml_.root().child("track")) read_tracks();
    return std::move(objects_).finish();
  }

 private:
  void at(pugi::xml_node node, const auto& work) const {
    try {
      work();
    } catch (const InvalidInput& error) {
      fail("{}: {}", xml_.where(node), error.what());
    }
  }

  // A skeleton's points are labels too, with the skeleton as their parent.
  void declare_labels() {
    std::map<std::string, std::vector<std::string>> points;
    const auto labels = about_.child("labels").children("label");
    for (const pugi::xml_node label : labels)
      points[label.child_value("parent")].emplace_back(label.child_value("name"));
    for (const pugi::xml_node label : labels) {
      const std::string name = label.child_value("name");
      const bool is_tag = label.child_value("type") == std::string_view("tag");
      if (*label.child_value("parent") == '\0' && !name.empty() && !is_tag)
        objects_.declare(unicode_name(name), points[name]);
    }
  }

  // `owner` has the label and the group: it is the shape itself, or its track.
  void add_shape(pugi::xml_node node, pugi::xml_node owner, const ImageInfo& image,
                 std::vector<DrawnShape>& shapes) const {
    if (node.type() != pugi::node_element || cvat_flag(node, "outside")) return;
    DrawnShape shape{.place = xml_.where(node), .line = static_cast<uint32_t>(xml_.line_of(node))};
    attempt(problems_, Problems::kBadLabel, [&] {
      at(node, [&] {
        read_cvat_geometry(node, image, shape);
        if (shape.unusable_kind.empty()) shape.label = unicode_name(cvat_text(owner, "label"));
        if (owner.attribute("group_id").as_llong() != 0) shape.group = cvat_text(owner, "group_id");
        // An export for images cuts each track into shapes, and keeps its id as an attribute.
        const std::string_view track =
            owner != node
                ? owner.attribute("id").value()
                : node.find_child_by_attribute("attribute", "name", "track_id").child_value();
        if (!track.empty() && track.find_first_not_of("0123456789") == std::string_view::npos)
          shape.track = 1 + cvat_count(track, "the track's id");
      });
      // A skeleton is out of the picture when all of its points are.
      if (node.name() != std::string_view("skeleton") || !shape.points.empty() ||
          !shape.unusable_kind.empty())
        shapes.push_back(std::move(shape));
    });
  }

  void add_image(ImageInfo image, const std::string& subset, std::span<const DrawnShape> shapes) {
    check_interrupt();
    image.label_file = path_;
    const std::filesystem::path pictures = path_.parent_path() / "images";
    for (const std::filesystem::path& folder : {pictures / subset, pictures}) {
      std::error_code ignored;
      const std::filesystem::path name = std::filesystem::path(image.file_name).lexically_normal();
      if (image.picture.empty() && name.is_relative() && *name.begin() != ".." &&
          is_regular_file(folder / name, ignored))
        image.picture = folder / name;
    }
    objects_.add_image(images_++, std::move(image), shapes);
  }

  void read_image_element(pugi::xml_node node) {
    ImageInfo image;
    at(node, [&] {
      image.file_name = cvat_text(node, "name");
      image.width = cvat_side(node.attribute("width").value(), "width");
      image.height = cvat_side(node.attribute("height").value(), "height");
    });
    std::vector<DrawnShape> shapes;
    for (const pugi::xml_node shape : node.children()) add_shape(shape, shape, image, shapes);
    add_image(std::move(image), node.attribute("subset").value(), shapes);
  }

  // An export has each track's shape in every frame, so nothing needs interpolating.
  void read_tracks() {
    const pugi::xml_node meta = xml_.root().child("meta");
    const pugi::xml_node first_task = about_.child("tasks").child("task");
    const pugi::xml_node task = first_task ? first_task : about_;
    ImageInfo frame;
    std::map<int64_t, std::vector<DrawnShape>> frames;
    at(xml_.root().child("track"), [&] {
      if (images_ > 0 || first_task.next_sibling("task"))
        fail("these tracks are among other tasks' frames; export each task by itself");
      const pugi::xml_node size =
          (task.child("original_size") ? task : meta).child("original_size");
      frame.width = cvat_side(size.child_value("width"), "width");
      frame.height = cvat_side(size.child_value("height"), "height");
      for (const int64_t number : frames_of(task)) frames[number];
    });
    frame.video = task.child("source")   ? task.child_value("source")
                  : meta.child("source") ? meta.child_value("source")
                                         : path_.stem().native();
    for (const pugi::xml_node track : xml_.root().children("track")) {
      for (const pugi::xml_node shape : track.children()) {
        if (!shape.attribute("frame") || cvat_flag(shape, "outside")) continue;
        int64_t number = 0;
        at(shape, [&] { number = cvat_count(cvat_text(shape, "frame"), "frame"); });
        add_shape(shape, track, frame, frames[number]);
      }
    }
    for (const auto& [number, shapes] : frames) {
      frame.frame = static_cast<double>(number);
      frame.file_name = str("frame_{:06}.PNG", number);
      add_image(frame, "", shapes);
    }
  }

  // Those without objects count too.
  static std::vector<int64_t> frames_of(pugi::xml_node task) {
    std::vector<int64_t> numbers;
    if (*task.child_value("stop_frame") == '\0') return numbers;
    const std::string_view filter = task.child_value("frame_filter");
    const int64_t step = filter.starts_with("step=")
                             ? std::max<int64_t>(1, cvat_count(filter.substr(5), "step"))
                             : 1;
    const int64_t first = cvat_side(task.child_value("start_frame"), "start_frame");
    const int64_t last = cvat_count(task.child_value("stop_frame"), "stop_frame");
    if ((last - first) / step >= kMaxCvatFrames)
      fail("the video has more frames than the limit of {}", kMaxCvatFrames);
    for (int64_t number = first; number <= last; number += step) numbers.push_back(number);
    return numbers;
  }

  const XmlFile& xml_;
  const std::filesystem::path& path_;
  Problems* problems_;
  pugi::xml_node about_;
  DrawnObjects objects_;
  size_t images_ = 0;
};

}  // namespace

bool is_cvat_file(const std::filesystem::path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return false;
  const std::string head = Input(file).slice(0, 4096);
  pugi::xml_document start;  // It keeps what it read before the text broke off.
  start.load_buffer(head.data(), head.size(), pugi::parse_minimal, pugi::encoding_utf8);
  return start.document_element().name() == std::string_view("annotations");
}

std::vector<std::string> CvatFile::subsets() const {
  std::vector<std::string> names;
  for (const pugi::xml_node image : xml_.root().children("image")) {
    const std::string name = image.attribute("subset").value();
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Table CvatFile::read(const std::vector<std::string>& subsets, Problems* problems) const {
  return CvatReader(xml_, path_, problems).read(subsets);
}

}  // namespace boresight::detail
