#include "boresight/io/yaml.h"

#include <yaml.h>

#include <memory>

#include "boresight/core/text.h"
#include "boresight/io/json_scanner.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {

const YamlNode* YamlNode::find(std::string_view key) const {
  for (size_t i = 0; kind == kMapping && i + 1 < items.size(); i += 2) {
    if (items[i].text == key) return &items[i + 1];
  }
  return nullptr;
}

YamlNode read_yaml(const std::filesystem::path& path) {
  return parse_yaml(read_text(path), printable(path.native()));
}

YamlNode parse_yaml(std::string_view text, const std::string& source) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> closer(&parser,
                                                                             yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());
  for (std::vector<YamlNode> open;;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) {
      fail("{}: line {}: this is not valid YAML ({}); correct it, and save it as UTF-8", source,
           parser.problem_mark.line + 1,
           parser.problem != nullptr ? parser.problem : "out of memory");
    }
    const yaml_event_type_t type = event.type;
    YamlNode node{.line = event.start_mark.line + 1};
    if (type == YAML_SCALAR_EVENT)
      node.text.assign(reinterpret_cast<const char*>(event.data.scalar.value),
                       event.data.scalar.length);
    yaml_event_delete(&event);
    if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT) continue;
    if (type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT) {
      if (open.size() == kMaxJsonDepth) {
        fail("{}: line {}: values are nested deeper than the limit of {} levels", source, node.line,
             kMaxJsonDepth);
      }
      node.kind = type == YAML_MAPPING_START_EVENT ? YamlNode::kMapping : YamlNode::kSequence;
      open.push_back(std::move(node));
      continue;
    }
    if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) {
      node = std::move(open.back());
      open.pop_back();
    }
    if (open.empty()) return node;
    open.back().items.push_back(std::move(node));
  }
}

}  // namespace boresight::detail
