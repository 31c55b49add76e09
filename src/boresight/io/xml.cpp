#include "boresight/io/xml.h"

#include <algorithm>

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

// Every form of Unicode is UTF-8 after decode_text, whatever the declaration still says.
std::string declared_encoding(std::string_view text) {
  pugi::xml_document head;
  head.load_buffer(text.data(), std::min(text.size(), text.find('>') + 1),
                   pugi::parse_declaration | pugi::parse_fragment, pugi::encoding_utf8);
  const std::string encoding = head.first_child().attribute("encoding").value();
  return encoding.empty() || lower_case(encoding).starts_with("utf") ? "UTF-8" : encoding;
}

}  // namespace

XmlFile::XmlFile(const std::filesystem::path& path)
    : name_(printable(path.native())), text_(decode_text(read_file(path), name_)) {
  if (!is_ascii(text_)) text_ = to_utf8(text_, declared_encoding(text_), name_);
  const pugi::xml_parse_result parsed =
      document_.load_buffer(text_.data(), text_.size(),
                            pugi::parse_default | pugi::parse_trim_pcdata, pugi::encoding_utf8);
  if (!parsed) {
    fail("{}: line {}: the XML is not well formed ({}); save it again", name_,
         line_at(parsed.offset), parsed.description());
  }
}

std::string XmlFile::where(pugi::xml_node node) const {
  return str("{}: line {}", name_, line_of(node));
}

size_t XmlFile::line_at(ptrdiff_t offset) const {
  offset = std::clamp<ptrdiff_t>(offset, 0, std::ssize(text_));
  if (offset < counted_) {
    counted_ = 0;
    line_ = 1;
  }
  line_ += std::count(text_.begin() + counted_, text_.begin() + offset, '\n');
  counted_ = offset;
  return line_;
}

}  // namespace boresight::detail
