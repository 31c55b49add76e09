#include "boresight/infer/metadata.h"

#include <algorithm>
#include <array>

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/infer/setting_reader.h"
#include "boresight/io/encoding.h"
#include "boresight/io/yaml.h"

namespace boresight::detail {
namespace {

constexpr const char* kModelConfig = "config.json";
constexpr const char* kImageConfig = "preprocessor_config.json";

// JSON is YAML, and so is a Python literal once its strings are in double quotes.
YamlNode parse_literal(std::string_view text, const std::string& source) {
  std::string yaml;
  char open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (open != 0 && c == '\\' && i + 1 < text.size()) {
      if (text[++i] != '\'') yaml += c;
      yaml += text[i];
    } else if (open == 0 ? c == '\'' || c == '"' : c == open) {
      open = open == 0 ? c : '\0';
      yaml += '"';
    } else if (open == 0 && (c == '(' || c == ')')) {
      yaml += c == '(' ? '[' : ']';
    } else {
      yaml += c == '"' ? "\\\"" : std::string(1, c);
    }
  }
  return parse_yaml(yaml, source);
}

std::string text_at(const YamlNode& mapping, std::string_view key) {
  const YamlNode* const value = mapping.find(key);
  return value == nullptr || value->text == "null" ? "" : value->text;
}

bool is_true(std::string_view text) { return text == "True" || text == "true"; }

std::vector<double> numbers_in(const YamlNode& node, const std::string& source, double factor = 1) {
  if (node.kind == YamlNode::kScalar) return {factor * parse_number(node.text, source)};
  std::vector<double> numbers;
  for (const YamlNode& item : node.items)
    numbers.push_back(factor * parse_number(item.text, source));
  return numbers;
}

// From a list, or a mapping of indices to names.
void take_names(const YamlNode& node, const std::string& source, ModelFacts& facts) {
  constexpr double kMostClasses = 1e6;
  const size_t step = node.kind == YamlNode::kMapping ? 2 : 1;
  for (size_t i = 0; i + step <= node.items.size(); i += step) {
    const double number =
        step == 2 ? parse_number(node.items[i].text, source) : static_cast<double>(i);
    if (number < 0 || number >= kMostClasses || number != std::floor(number))
      fail("{}: {} is no class's index; they are whole, from 0 to {}", source, number,
           kMostClasses - 1);
    const auto index = static_cast<size_t>(number);
    facts.names.resize(std::max(facts.names.size(), index + 1));
    const std::string& name = node.items[i + step - 1].text;
    const std::string digits = std::to_string(index);
    if (name != "N/A" && name != digits && name != "LABEL_" + digits && name != "class" + digits)
      facts.names[index] = unicode_name(name);
  }
  facts.classes = facts.names.size();
  if (std::ranges::all_of(facts.names, &std::string::empty)) facts.names.clear();
}

// Ultralytics' keys, of which classic YOLOv5 has `names` and `stride`; and our own `preset`.
ModelFacts read_properties(const Metadata& metadata) {
  const auto text = [&](const char* key) { return metadata.contains(key) ? metadata.at(key) : ""; };
  const auto source = [](const char* key) { return str("the model's metadata \"{}\"", key); };
  const auto parsed = [&](const char* key) { return parse_literal(text(key), source(key)); };
  ModelFacts facts{.preset = text("preset"), .origin = "its metadata"};
  take_names(parsed("names"), source("names"), facts);
  if (metadata.contains("imgsz")) {
    std::vector<double> sides = numbers_in(parsed("imgsz"), source("imgsz"));
    std::ranges::reverse(sides);
    facts.settings.emplace("size", sides);
  }
  const std::string task = text("task");
  facts.shape = task == "segment" ? "segm"
                : task == "pose"  ? "keypoints"
                : task == "obb"   ? "obb"
                                  : "";
  facts.complete = task == "detect" || !facts.shape.empty();
  if (!facts.preset.empty() || task.empty() || !metadata.contains("names")) return facts;
  if (!facts.complete) {
    facts.other_task = task;
    return facts;
  }
  if (text("head") == "RTDETRDecoder" || text("description").find("rtdetr") != std::string::npos) {
    facts.preset = "rt-detr";
    facts.settings.insert({{"resize", "bilinear"}, {"labels", "best"}});
    return facts;
  }
  facts.preset = task == "detect" ? "yolov8" : task == "segment" ? "yolov8-seg" : "yolov8-" + task;
  facts.settings.emplace("fit", "tight");
  // Early exports have neither key, and the outputs' shape then decides.
  if (is_true(text("end2end")) || is_true(text_at(parsed("args"), "nms"))) {
    facts.settings.emplace("layout", "end-to-end");
  } else if (metadata.contains("end2end")) {
    facts.settings.emplace("layout", "anchors");
  }
  if (metadata.contains("stride")) {
    const double most = parse_number(text("stride"), source("stride"));
    facts.settings.emplace("strides", most == 64 ? Setting{8, 16, 32, 64} : Setting{8, 16, 32});
  }
  if (task == "pose" && metadata.contains("kpt_shape"))
    facts.settings.emplace("keypoints", numbers_in(parsed("kpt_shape"), source("kpt_shape")));
  return facts;
}

void take_image_size(const YamlNode& root, const std::string& source, Settings& settings) {
  const YamlNode* const size = root.find("size");
  if (size == nullptr) return;
  const auto take = [&](const char* fit, const std::string& a, const std::string& b) {
    if (a.empty()) return;
    settings.insert(
        {{"fit", fit},
         {"size",
          {parse_number(a, source), b.empty() ? kLongestInputSide : parse_number(b, source)}}});
  };
  take("stretch", text_at(*size, "width"), text_at(*size, "height"));
  take("shortest", text_at(*size, "shortest_edge"), text_at(*size, "longest_edge"));
  take("original", text_at(*size, "max_width"), text_at(*size, "max_height"));
  take("shortest", text_at(root, "size"), text_at(root, "max_size"));
}

void take_preprocessing(const std::string& text, Settings& settings) {
  const std::string source = str("the model's {}", kImageConfig);
  const YamlNode root = parse_yaml(text, source);
  if (text_at(root, "do_resize") == "false") settings.insert({{"fit", "original"}, {"size", 4096}});
  take_image_size(root, source, settings);
  if (text_at(root, "resample") == "3") settings.emplace("resize", "bicubic");
  const std::string rescale = text_at(root, "rescale_factor");
  const double unit = text_at(root, "do_rescale") == "false" ? 1
                      : rescale.empty()                      ? 255
                                                             : 1 / parse_number(rescale, source);
  if (text_at(root, "do_normalize") == "false") settings.insert({{"mean", 0}, {"std", unit}});
  if (const YamlNode* mean = root.find("image_mean"))
    settings.emplace("mean", numbers_in(*mean, source, unit));
  if (const YamlNode* spread = root.find("image_std"))
    settings.emplace("std", numbers_in(*spread, source, unit));
}

ModelFacts read_configs(const Metadata& metadata) {
  constexpr std::array<std::pair<const char*, const char*>, 11> kPresets = {
      {{"detr", "detr"},
       {"table-transformer", "detr"},
       {"yolos", "detr"},
       {"conditional_detr", "deformable-detr"},
       {"dab-detr", "deformable-detr"},
       {"deformable_detr", "deformable-detr"},
       {"rt_detr", "rt-detr"},
       {"rt_detr_v2", "rt-detr"},
       {"d_fine", "rt-detr"},
       {"rf_detr", "rf-detr"},
       {"lw_detr", "rf-detr"}}};
  const std::string& text = metadata.at(kModelConfig);
  if (text.find("\"model_type\"") == std::string::npos) return {};  // Some other program's file.
  const std::string source = str("the model's {}", kModelConfig);
  const YamlNode root = parse_yaml(text, source);
  ModelFacts facts{.origin = str("its {}", kModelConfig), .from_config = true};
  for (const auto& [type, preset] : kPresets) {
    if (text_at(root, "model_type") == type) facts.preset = preset;
  }
  // These are what each family's own processor does, and its config does not say.
  if (text_at(root, "model_type") == "rf_detr") facts.settings.emplace("resize", "bilinear");
  if (const std::string queries = text_at(root, "num_queries");
      !queries.empty() && (facts.preset == "rt-detr" || facts.preset == "rf-detr"))
    facts.settings.emplace("max_detections", parse_number(queries, source));
  if (const YamlNode* names = root.find("id2label")) take_names(*names, source, facts);
  facts.labels_are_ids = facts.classes == kCocoIdCount;
  facts.complete = facts.classes > 0;
  if (metadata.contains(kImageConfig))
    take_preprocessing(metadata.at(kImageConfig), facts.settings);
  return facts;
}

}  // namespace

Metadata configs_beside(const std::filesystem::path& model) {
  constexpr uintmax_t kLargest = 16 << 20;
  std::error_code absent;  // For which file_size gives the largest number.
  std::filesystem::path folder = std::filesystem::absolute(model).parent_path();
  if (folder.filename() == "onnx" && !exists(folder / kModelConfig, absent))
    folder = folder.parent_path();
  Metadata found;
  for (const char* name : {kModelConfig, kImageConfig}) {
    if (file_size(folder / name, absent) > kLargest) break;
    found.emplace(name, read_file(folder / name));
    if (found.at(kModelConfig).find("\"model_type\"") == std::string::npos) return {};
  }
  return found;
}

ModelFacts read_metadata(const Metadata& metadata) {
  ModelFacts facts = read_properties(metadata);
  const bool tells = !facts.preset.empty() || facts.classes > 0;
  return tells || !metadata.contains(kModelConfig) ? facts : read_configs(metadata);
}

}  // namespace boresight::detail
