#include "boresight/formats/voc_writer.h"

#include <cmath>
#include <pugixml.hpp>

#include "boresight/geometry/keypoints.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

// Not a std::ostream: in the wheel, pugixml runs on another copy of the C++ library than we do.
struct StringWriter : pugi::xml_writer {
  void write(const void* data, size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }
  std::string text;
};

void add_element(pugi::xml_node parent, const char* tag, const std::string& text) {
  parent.append_child(tag).text().set(text.c_str());
}

// Many readers call int() on it, so a whole number has no decimal point.
std::string corner_text(double value) {
  std::string text = str("{:.4f}", std::abs(value) < 5e-5 ? 0 : value);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

std::string voc_xml(const Table& table, const VocImage& image, std::span<const std::string> names,
                    bool scored, Omissions& omissions) {
  const ImageInfo& info = table.images[image.index];
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("annotation");
  add_element(root, "folder", "JPEGImages");
  if (!image.picture.empty()) add_element(root, "filename", printable(image.picture));
  if (info.width > 0 && info.height > 0) {
    const pugi::xml_node size = root.append_child("size");
    add_element(size, "width", std::to_string(info.width));
    add_element(size, "height", std::to_string(info.height));
    add_element(size, "depth", "3");
  }
  add_element(root, "segmented", "0");
  MaskCodec codec;
  for (const uint32_t row : image.rows) {
    const auto lose = [&](bool lost, std::string_view kind) {
      if (lost) omissions.add(kind, [&] { return table.where(row); });
    };
    lose(table.has_mask(row), "Masks left out, since VOC's XML holds only boxes");
    lose(!table.quad_at(row).empty(), "Rotated boxes written as upright ones");
    lose(any_visible(table.pose(row)), "Poses left out, since VOC's XML holds only boxes");
    lose((table.flags[row] & kCrowd) != 0, "Crowds written as difficult objects");
    lose(!table.track.empty() && table.track[row] != 0, "Track ids left out");

    pugi::xml_node object = root.append_child("object");
    add_element(object, "name", names[table.category[row]]);
    add_element(object, "pose", "Unspecified");
    add_element(object, "truncated", "0");
    add_element(object, "difficult", (table.flags[row] & (kIgnore | kCrowd)) != 0 ? "1" : "0");
    if (scored) add_element(object, "score", str("{}", table.score[row]));
    const Corners c = corners_of(shown_box(table, row, codec));
    const pugi::xml_node box = object.append_child("bndbox");
    add_element(box, "xmin", corner_text(c.x1));
    add_element(box, "ymin", corner_text(c.y1));
    add_element(box, "xmax", corner_text(c.x2));
    add_element(box, "ymax", corner_text(c.y2));
  }
  StringWriter writer;
  // lxml refuses a Python string that declares an encoding, and UTF-8 is the default.
  document.save(writer, "  ", pugi::format_default | pugi::format_no_declaration);
  return writer.text;
}

}  // namespace boresight::detail
