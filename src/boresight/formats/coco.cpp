#include "boresight/formats/coco.h"

#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/formats/coco_records.h"
#include "boresight/formats/coco_stream.h"

namespace boresight::detail {
namespace {

RecordList record_list(const char* noun, const CocoReading& reading,
                       decltype(RecordList::make_batch) make) {
  return {.noun = noun,
          .threads = reading.threads,
          .stretch = reading.stretch,
          .make_batch = std::move(make)};
}

char first_character(JsonFile& file, const Input& input) {
  const std::optional<char> first = file.peek();
  if (!first) fail("{}: the file is empty; for no results, write []", input.name());
  return *first;
}

// Reads an object's three lists, in any order. Returns the names of those that it has.
std::set<std::string> read_lists(JsonFile& file, Table& table, Side side,
                                 const CocoReading& reading) {
  IdIndex known;
  const std::pair<std::string, RecordList> lists[] = {
      {"images", record_list("image", reading, coco_image_batches(table))},
      {"categories", record_list("category", reading, [&] { return coco_category_batch(table); })},
      {"annotations", record_list("annotation", reading, [&] {
         return coco_annotation_batch(table, side, reading,
                                      side == Side::kTruth ? &known : nullptr);
       })}};
  std::set<std::string> found;
  table.row_noun = "annotation";
  file.members([&](const std::string& key) {
    const auto* list = std::find_if(std::begin(lists), std::end(lists),
                                    [&](const auto& l) { return l.first == key; });
    if (list == std::end(lists) || file.peek() == 'n') return file.skip_value();
    if (!found.insert(key).second) {
      fail("{}: byte {}: \"{}\" appears twice; join the two lists", table.source, file.offset(),
           key);
    }
    if (key == "annotations") known = table.image_ids;
    file.records(list->second);
  });
  file.finish();
  return found;
}

// Whether the object that comes next is a result itself, as in JSON Lines.
bool is_result(JsonFile& file) {
  const uint64_t start = file.offset();
  bool result = false;
  file.scan([&](JsonScanner& json) {
    json.expect('{', "an object");
    while (json.peek() != '}') {
      const std::string_view key = json.key();
      result = key == "image_id";
      if (result || key == "images" || key == "annotations" || key == "categories") return;
      json.skip_value();
      if (!json.take(',')) return;
    }
  });
  file.seek(start);
  return result;
}

size_t rows_with(const Table& table, RowFlag flag, size_t& first) {
  const auto has = [&](uint8_t flags) { return (flags & flag) != 0; };
  first = std::find_if(table.flags.begin(), table.flags.end(), has) - table.flags.begin();
  return std::count_if(table.flags.begin() + first, table.flags.end(), has);
}

void warn_about_annotation_ids(Table& table) {
  std::vector<uint64_t> ids;
  for (size_t row = 0; row < table.size(); ++row) {
    if ((table.flags[row] & kNoAnnotationId) == 0) ids.push_back(table.annotation_id[row]);
  }
  const auto warn = [&](size_t count, const char* problem, const char* reference) {
    if (count == 0) return;
    table.warnings.push_back(
        str("{}: {} of {} {}. All are scored; pycocotools {}. Number them from 1.", table.source,
            count, counted(table.size(), "annotation"), problem, reference));
  };
  warn(table.size() - ids.size(), "have a missing id", "would fail");
  warn(std::count(ids.begin(), ids.end(), 0), "have the id 0", "never counts a match to one");
  if (!std::is_sorted(ids.begin(), ids.end())) std::sort(ids.begin(), ids.end());
  warn(ids.end() - std::unique(ids.begin(), ids.end()), "have a duplicate id",
       "scores the last record with each id in place of the others");
}

}  // namespace

Table read_coco_truth(const Input& input, const CocoReading& reading) {
  JsonFile file(input);
  Table table{.source = input.name()};
  const std::optional<char> opening = file.peek();
  if (!opening) fail("{}: the file is empty; export or copy the ground truth again", input.name());
  if (opening == '[') {
    fail(
        "{}: byte {}: this is an array, as results are, but ground truth is an object with "
        "\"images\" and "
        "\"annotations\"; give the ground truth first",
        input.name(), file.offset());
  }
  if (is_result(file)) {
    fail(
        "{}: its lines are records, as results are, but ground truth is one object that also lists "
        "the \"images\"; give the ground truth first",
        input.name());
  }
  const std::set<std::string> lists = read_lists(file, table, Side::kTruth, reading);
  if (!lists.contains("images") && !lists.contains("annotations")) {
    fail("{}: there is neither \"images\" nor \"annotations\", so this is not COCO ground truth",
         input.name());
  }
  const auto list_all_if_none = [&](auto& infos, const char* name) {
    if (infos.empty() ||
        std::any_of(infos.begin(), infos.end(), [](const auto& info) { return info.listed; }))
      return;
    for (auto& info : infos) info.listed = true;
    table.warnings.push_back(
        str("{} lists no {}, so they are taken from its annotations.", table.source, name));
  };
  list_all_if_none(table.images, "images");
  list_all_if_none(table.categories, "categories");
  warn_about_annotation_ids(table);
  size_t first = 0;
  if (const size_t count = rows_with(table, kNoArea, first); count > 0) {
    table.warnings.push_back(
        str("{}: {} of {} have no area. It is taken from the mask, or else from the box.",
            table.source, count, counted(table.size(), "annotation")));
  }
  return table;
}

Table read_coco_results(const Input& input, const CocoReading& reading) {
  JsonFile file(input);
  Table table{.source = input.name()};
  const bool object = first_character(file, input) == '{';
  if (object && !is_result(file)) {
    if (!read_lists(file, table, Side::kDetections, reading).contains("annotations")) {
      fail(
          "{}: the object has no \"annotations\"; results are an array of records, or an object "
          "with them under that key",
          input.name());
    }
  } else {
    RecordList list = record_list("record", reading, [&] {
      return coco_annotation_batch(table, Side::kDetections, reading);
    });
    list.lines = object;
    file.records(list);
    file.finish();
  }
  size_t first = 0;
  // Without a box in the first record, every record's area comes from a shape that was skipped.
  const size_t boxless = rows_with(table, kNoBox, first);
  if (boxless > 0 && boxless < table.size() && first == 0 &&
      !(reading.masks && reading.keypoints)) {
    return read_coco_results(input, {true, true, reading.threads, reading.stretch});
  }
  settle_scores(table);
  return table;
}

bool stream_coco_results(const Input& input, const CocoReading& reading,
                         const std::function<void(Table&)>& take) {
  JsonFile file(input);
  RecordList list = record_list("record", reading, {});
  // A thread matches what it reads, so even a small file must give each several stretches.
  list.stretch = std::min(list.stretch, std::max<size_t>(input.size() / 8 / list.threads, 4096));
  list.lines = first_character(file, input) == '{';
  if (list.lines && !is_result(file)) return false;
  return stream_records(file, std::move(list), input.name(), reading, take);
}

bool holds_coco_results(const Input& input) {
  JsonFile file(input);
  if (first_character(file, input) != '{' || is_result(file)) return true;
  bool scored = false;
  file.members([&](const std::string& key) {
    const uint64_t start = file.offset();
    if (key == "annotations") {
      file.scan([&](JsonScanner& json) {
        ObjectLayout layout({"score"});
        if (!json.take('[') || json.peek() != '{') return;
        json.members(layout, [&](int) {
          scored = true;
          json.skip_value();
        });
      });
    }
    file.seek(start);
    file.skip_value();
  });
  return scored;
}

void settle_scores(Table& found) {
  size_t first = 0;
  const size_t unscored = rows_with(found, kNoScore, first);
  if (unscored == 0) return;
  if (unscored < found.size()) {
    fail("{}: there is no score, though others have one; give each a score", found.where(first));
  }
  found.warnings.push_back(str("{}: no result has a score, so each is given 1.", found.source));
}

}  // namespace boresight::detail
