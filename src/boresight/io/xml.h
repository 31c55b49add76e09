// An XML file, decoded as it declares.
#pragma once

#include <filesystem>
#include <pugixml.hpp>
#include <string>

namespace boresight::detail {

class XmlFile {
 public:
  /// Throws InvalidInput, with the line, unless it is well formed.
  explicit XmlFile(const std::filesystem::path& path);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }
  /// Counting from 1. Cheap when nodes are asked for in their order. Not thread-safe.
  [[nodiscard]] size_t line_of(pugi::xml_node node) const { return line_at(node.offset_debug()); }
  /// "a.xml: line 3".
  [[nodiscard]] std::string where(pugi::xml_node node) const;

 private:
  [[nodiscard]] size_t line_at(ptrdiff_t offset) const;

  std::string name_;
  std::string text_;
  pugi::xml_document document_;
  mutable ptrdiff_t counted_ = 0;  // The offset up to which lines were last counted.
  mutable size_t line_ = 1;
};

}  // namespace boresight::detail
