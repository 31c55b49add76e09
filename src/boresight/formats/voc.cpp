#include "boresight/formats/voc.h"

#include <algorithm>
#include <pugixml.hpp>
#include <set>

#include "boresight/core/error.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/splits.h"
#include "boresight/formats/text_folder.h"

namespace boresight::detail {
namespace {

constexpr int kVocDepth = 8;

double xml_number(pugi::xml_node parent, const char* tag) {
  if (!parent.child(tag)) fail("there is no <{}> in <{}>; add it", tag, parent.name());
  std::string text = parent.child_value(tag);
  // Tools write 12,5 under some locales. 1,234 could be a thousand, and so is refused.
  const size_t comma = text.find(',');
  if (comma != std::string::npos && text.size() - comma != 4) text[comma] = '.';
  return parse_number(text, str("<{}>", tag));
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

void add_xml_object(pugi::xml_node object, Table& table) {
  const std::string name = object.child_value("name");
  const pugi::xml_node box = object.child("bndbox");
  if (name.empty() || !box) fail("there is no <{}>; add it", name.empty() ? "name" : "bndbox");
  table.list_category(name).name = name;
  const char* const score = object.child("score")        ? "score"
                            : object.child("confidence") ? "confidence"
                                                         : nullptr;
  table.score.push_back(score == nullptr ? 1 : xml_number(object, score));
  table.add_row(0, table.category_ids.find(name),
                {xml_number(box, "xmin"), xml_number(box, "ymin"), xml_number(box, "xmax"),
                 xml_number(box, "ymax")},
                (xml_flag(object, "difficult") ? kIgnore : 0) | (score == nullptr ? kNoScore : 0));
}

Table read_xml_file(const std::filesystem::path& path) {
  const std::string name = printable(path.native());
  const std::string text = read_text(path);
  const auto line_at = [&](ptrdiff_t offset) {
    return 1 + std::count(text.begin(),
                          text.begin() + std::clamp<ptrdiff_t>(offset, 0, std::ssize(text)), '\n');
  };
  pugi::xml_document document;
  const auto parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata);
  if (!parsed)
    fail("{}: line {}: the XML is not well formed ({}); save it again", name,
         line_at(parsed.offset), parsed.description());
  const pugi::xml_node root = document.document_element();
  if (lower_case(root.name()) != "annotation") {
    fail("{}: its root is {}, but Pascal VOC's is \"annotation\"; export it as Pascal VOC", name,
         quote(root.name()));
  }
  Table table;
  pugi::xml_node place = root;
  try {
    const pugi::xml_node size = root.child("size");
    // Files get renamed, and <filename> does not follow.
    const std::string stem(stem_of(path.native()));
    std::string picture = root.child_value("filename");
    if (!picture.empty() && stem_of(picture) != stem)
      picture = stem + (is_picture(picture) ? std::filesystem::path(picture).extension().native()
                                            : ".jpg");
    table.list_image(stem) = {true, xml_side(size, "width"), xml_side(size, "height"), picture};
    for (const pugi::xml_node object : root.children("object"))
      add_xml_object(place = object, table);
  } catch (const InvalidInput& error) {
    fail("{}: line {}: {}", name, line_at(place.offset_debug()), error.what());
  }
  return table;
}

// The files of one split: those in its list under ImageSets/Main, or else in its folder.
std::vector<std::string> xml_files(const std::filesystem::path& folder, const std::string& split) {
  std::vector<std::string> files = list_files(folder, ".xml", kVocDepth);
  const std::filesystem::path list =
      (folder / "../ImageSets/Main" / (split + ".txt")).lexically_normal();
  if (split.empty() || !std::filesystem::exists(list)) {
    if (!keep_split(files, folder, split)) require_split_in_path(folder, split);
    return files;
  }
  std::set<std::string_view> present;
  for (const std::string& file : files) present.insert(stem_of(file));
  std::set<std::string, std::less<>> listed;
  const std::string text = read_text(list);
  for (TextRows rows(text, list.native(), TextRows::kWholeLines); rows.next();) {
    const std::string stem = std::filesystem::path(rows[0]).filename();
    if (!present.contains(stem))
      rows.refuse(str("there is no {}.xml; add it, or remove the line", printable(stem)));
    listed.insert(stem);
  }
  std::erase_if(files, [&](const std::string& file) { return !listed.contains(stem_of(file)); });
  return files;
}

}  // namespace

std::filesystem::path find_voc_annotations(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) return extension_of(path) == ".xml" ? path : "";
  for (const std::filesystem::path& folder : {path / "Annotations", path / "annotations"}) {
    if (std::filesystem::is_directory(folder) && !list_files(folder, ".xml", kVocDepth).empty())
      return folder;
  }
  if (!list_files(path, ".xml").empty()) return path;
  if (list_files(path, ".xml", kVocDepth).empty()) return {};
  const auto is_yolo = [&](const std::string& file) { return may_hold_labels(path / file); };
  return std::ranges::any_of(list_files(path, ".txt", kVocDepth), is_yolo) ? "" : path;
}

Table read_voc_annotations(const std::filesystem::path& path, size_t threads,
                           const std::string& split) {
  const std::filesystem::path found = find_voc_annotations(path);
  Table table{.source = printable(path.native()),
              .row_noun = "object",
              .boxes_are_corners = true,
              .named_by_file = true};
  if (found.empty())
    fail("{}: there are no .xml files; give the folder of Pascal VOC annotations", table.source);
  const bool folder = std::filesystem::is_directory(found);
  const std::vector<std::string> files =
      folder ? xml_files(found, split) : std::vector<std::string>(1);
  std::vector<Table> parts(files.size());
  parallel_for(files.size(), threads, [&](size_t i, size_t) {
    parts[i] = read_xml_file(folder ? found / files[i] : found);
  });
  for (const Table& part : parts) {
    if (table.image_ids.find(part.image_ids[0]) != kNone) {
      fail("{}: two files are named {}; remove one", table.source, show(part.image_ids[0]));
    }
    table.append(part);
  }
  return table;
}

}  // namespace boresight::detail
