#include "boresight/formats/voc.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"
#include "boresight/io/xml.h"

namespace boresight::detail {
namespace {

double xml_number(pugi::xml_node parent, const char* tag) {
  if (!parent.child(tag)) fail("there is no <{}> in <{}>; add it", tag, parent.name());
  double value = 0;
  if (!parse_decimal(parent.child_value(tag), value) || !std::isfinite(value)) {
    fail("<{}> is {}, where a finite number belongs; write it plainly, as in 1234.5", tag,
         quote(parent.child_value(tag)));
  }
  return value;
}

uint32_t xml_side(pugi::xml_node size, const char* tag) {
  if (*size.child_value(tag) == '\0') return 0;
  return static_cast<uint32_t>(std::clamp<double>(xml_number(size, tag), 0, UINT32_MAX));
}

bool xml_flag(pugi::xml_node object, const char* tag) {
  const std::string text = lower_case(object.child_value(tag));
  if (text.empty() || text == "false" || text == "no" || text == "unspecified") return false;
  return text == "true" || text == "yes" || xml_number(object, tag) != 0;
}

void add_xml_object(pugi::xml_node object, size_t line, Table& table) {
  const std::string name = unicode_name(object.child_value("name"));
  const pugi::xml_node box = object.child("bndbox");
  if (name.empty() || !box) fail("there is no <{}>; add it", name.empty() ? "name" : "bndbox");
  const char* const tag = object.child("score")        ? "score"
                          : object.child("confidence") ? "confidence"
                                                       : nullptr;
  const double score = tag == nullptr ? 1 : xml_number(object, tag);
  const std::array corners = {xml_number(box, "xmin"), xml_number(box, "ymin"),
                              xml_number(box, "xmax"), xml_number(box, "ymax")};
  const int flags = (xml_flag(object, "difficult") ? kIgnore : 0) | (tag == nullptr ? kNoScore : 0);
  table.list_category(name).name = name;
  table.add_row(0, table.category_ids.find(name), corners, flags);
  table.score.push_back(score);
  table.line.push_back(line);
}

}  // namespace

Table read_voc_file(const std::filesystem::path& path, Problems* problems) {
  const XmlFile xml(path);
  const pugi::xml_node root = xml.root();
  if (lower_case(root.name()) != "annotation") {
    fail("{}: its root is {}, but Pascal VOC's is \"annotation\"; export it as Pascal VOC",
         printable(path.native()), quote(root.name()));
  }
  const auto read_at = [&](pugi::xml_node node, const auto& read) {
    attempt(problems, Problems::kBadLabel, [&] {
      try {
        read();
      } catch (const InvalidInput& error) {
        fail("{}: {}", xml.where(node), error.what());
      }
    });
  };
  Table table{.boxes_are_corners = true};
  const std::string stem = unicode_name(stem_of(path.native()));
  ImageInfo& image = table.list_image(stem);
  image.label_file = path;
  // Files get renamed, and <filename> does not follow.
  image.file_name = root.child_value("filename");
  if (!image.file_name.empty() && unicode_name(stem_of(image.file_name)) != stem) {
    const std::filesystem::path stale = image.file_name;
    image.file_name = stem + (has_picture_suffix(stale) ? stale.extension().native() : ".jpg");
  }
  read_at(root, [&] {
    image.width = xml_side(root.child("size"), "width");
    image.height = xml_side(root.child("size"), "height");
  });
  for (const pugi::xml_node object : root.children("object"))
    read_at(object, [&] { add_xml_object(object, xml.line_of(object), table); });
  return table;
}

}  // namespace boresight::detail
