// For tests and fuzzing: holds our COCO reader against simdjson.
#pragma once

#include <simdjson.h>

#include <atomic>

#include <algorithm>
#include <optional>

#include "boresight/core/bytes.h"
#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {

/// Whether the text may hold something that we take, as Python does, and simdjson does not: NaN,
/// Infinity, a lone surrogate, or a number out of range.
inline bool may_exceed_simdjson(std::string_view text) {
  for (const char* word : {"NaN", "Infinity", "\\ud", "\\uD"}) {
    if (text.find(word) != std::string_view::npos) return true;
  }
  for (size_t at = 0; (at = text.find_first_of("0123456789", at)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_not_of("0123456789", at), text.size());
    const size_t lead = at == 0 ? 0 : text.find_last_not_of("+-", at - 1);
    const char before = lead < text.size() ? text[lead] : ' ';
    if (end - at >= ((before | 0x20) == 'e' ? 3 : before == '.' ? SIZE_MAX : 19)) return true;
    at = end;
  }
  return false;
}

/// The last value under a key, as in Python.
inline std::optional<simdjson::dom::element> last_member(simdjson::dom::object record,
                                                         std::string_view key) {
  std::optional<simdjson::dom::element> value;
  for (const auto member : record) {
    if (member.key == key && !member.value.is_null()) value = member.value;
  }
  return value;
}

inline std::string compare_values(const Table& table, simdjson::dom::array records) {
  if (table.size() != records.size()) return "the record counts differ";
  size_t row = 0;
  for (const simdjson::dom::object record : records) {
    const auto score = last_member(record, "score");
    if (score && double{*score} != table.score[row])
      return str("record {}: the scores differ", row);
    const auto box = last_member(record, "bbox");
    size_t i = 0;
    if (box) {
      for (const double value : simdjson::dom::array(*box)) {
        if (value != table.box[row].at(i++)) return str("record {}: the boxes differ", row);
      }
    }
    const auto image = last_member(record, "image_id");
    const Id& id = table.image_ids[table.image[row++]];
    if (image->is_string() && id != Id(std::string(std::string_view(*image))))
      return "the text ids differ";
    if (image->is_int64() && id != Id(int64_t{*image})) return "the ids differ";
  }
  return {};
}

/// What is wrong with our reading of `bytes`, or nothing.
inline std::string disagreement_with_simdjson(const std::string& bytes) {
  std::optional<Input> input;
  try {
    input.emplace(bytes, "input");
  } catch (const InvalidInput&) {
    return {};
  }
  const std::string text = input->slice(0, input->size());
  std::string syntax_error;
  try {
    JsonFile file(*input);
    file.skip_value();
    file.finish();
  } catch (const InvalidInput& error) {
    syntax_error = error.what();
  }
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  const bool valid = parser.parse(simdjson::padded_string(text)).get(document) == simdjson::SUCCESS;
  const bool too_deep = syntax_error.find("nested deeper") != std::string::npos;
  if (valid && !syntax_error.empty() && !too_deep) return "valid JSON is refused: " + syntax_error;
  if (!valid && syntax_error.empty() && !may_exceed_simdjson(text)) return "invalid JSON is taken";

  // Threads that guess where records start must end in the same table, or the same error.
  std::optional<Table> table;
  const auto outcome = [&](auto read, const CocoReading& reading) -> std::string {
    try {
      table.reset();
      table = read(*input, reading);
      return std::string(bytes_of<uint8_t>(table->flags)) +
             std::string(bytes_of<uint64_t>(table->annotation_id)) +
             (read == read_coco_truth ? coco_truth_json(*table) : coco_results_json(*table));
    } catch (const InvalidInput& error) {
      return error.what();
    }
  };
  const bool shapes = text.size() % 2 == 0;
  const bool is_array =
      text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('[');
  for (const auto read : {read_coco_truth, read_coco_results}) {
    const std::string plain =
        outcome(read, {.masks = shapes, .keypoints = shapes, .by_patterns = false});
    if (plain != outcome(read, {shapes, shapes})) return "patterns change the outcome";
    if (plain != outcome(read, {shapes, shapes, 3, 17 + text.size() % 200}))
      return "threads change the outcome";
    const bool may_be_lines = read == read_coco_results && !is_array;
    if (table && !syntax_error.empty() && !too_deep && !may_be_lines)
      return "invalid JSON is read as COCO";
  }
  // Streaming gives the same rows, or gives up.
  std::atomic<size_t> streamed = 0;
  std::atomic<bool> whole = true;
  const auto take = [&](const Table& piece) {
    streamed += piece.size();
    for (const size_t size :
         {piece.mask.size(), piece.keypoints.size(), piece.quad.size(), piece.track.size()})
      if (size != 0 && size != piece.size()) whole = false;
  };
  if (table && stream_coco_results(*input, {shapes, shapes, 2, 17 + text.size() % 200}, take) &&
      (streamed != table->size() || !whole))
    return "streaming changes the rows";
  return table && valid && is_array ? compare_values(*table, document) : "";
}

}  // namespace boresight::detail
