// COCO's panoptic JSON.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/map_files.h"
#include "boresight/io/file_names.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {
namespace {

// Appends what `Reader` makes of each record to a list.
template <typename Item, typename Reader>
class PanopticBatch : public RecordBatch {
 public:
  explicit PanopticBatch(std::vector<Item>& all) : all_(all) {}

  void read(JsonScanner& json) override { own_.push_back(reader_.read(json)); }
  void commit(double /*share*/) override {
    std::move(own_.begin(), own_.end(), std::back_inserter(all_));
    own_.clear();
  }
  void clear() override { own_.clear(); }

 private:
  std::vector<Item>& all_;
  std::vector<Item> own_;
  Reader reader_;
};

template <typename Reader, typename Item>
RecordList panoptic_list(const char* noun, std::vector<Item>& items, size_t threads) {
  return {.noun = noun, .threads = threads, .make_batch = [&items] {
            return std::make_unique<PanopticBatch<Item, Reader>>(items);
          }};
}

bool read_panoptic_flag(JsonScanner& json, std::string_view name) {
  json.peek();
  if (json.take("true")) return true;
  if (json.take("false")) return false;
  const double value = json.number(name);
  if (value != 0 && value != 1) json.refuse(str("\"{}\" is {}; give 0 or 1", name, value));
  return value == 1;
}

// Reads an object whose first `required` keys must be there.
class PanopticFields {
 public:
  PanopticFields(std::vector<std::string_view> keys, size_t required)
      : keys_(keys), required_(required), layout_(std::move(keys)) {}

  void read(JsonScanner& json, const auto& take) {
    unsigned seen = 0;
    json.members(layout_, [&](int key) {
      seen |= 1U << key;
      take(key, keys_[key]);
    });
    for (size_t key = 0; key < required_; ++key) {
      if ((seen >> key & 1) == 0)
        json.refuse(str("it has no \"{}\", which COCO's panoptic format needs", keys_[key]));
    }
  }

 private:
  std::vector<std::string_view> keys_;
  size_t required_;
  ObjectLayout layout_;
};

class PanopticAnnotationReader {
 public:
  MapFile read(JsonScanner& json) {
    MapFile file;
    annotation_.read(json, [&](int key, std::string_view name) {
      if (key == 0) json.elements(name, [&] { file.segments.push_back(read_segment(json)); });
      if (key == 1) file.id = json.id(name);
      if (key == 2) file.path = json.string(name);
    });
    file.segments.shrink_to_fit();
    return file;
  }

 private:
  Segment read_segment(JsonScanner& json) {
    Segment segment;
    segment_.read(json, [&](int key, std::string_view name) {
      if (key == 0) {
        const Id id = json.id(name);
        if (!id.is_integer()) json.refuse("a segment's \"id\" must be a whole number");
        segment.id = id.integer();
      }
      if (key == 1) segment.category_id = json.id(name);
      if (key == 2) segment.crowd = read_panoptic_flag(json, name);
      if (key == 3) segment.area = json.number(name);
    });
    return segment;
  }

  PanopticFields annotation_{{"segments_info", "image_id", "file_name"}, 3};
  PanopticFields segment_{{"id", "category_id", "iscrowd", "area"}, 2};
};

class PanopticCategoryReader {
 public:
  MapCategory read(JsonScanner& json) {
    MapCategory category;
    fields_.read(json, [&](int key, std::string_view name) {
      if (key == 0) category.id = json.id(name);
      if (key == 1) category.is_thing = read_panoptic_flag(json, name);
      if (key == 2) category.name = json.string(name);
    });
    return category;
  }

 private:
  PanopticFields fields_{{"id", "isthing", "name"}, 2};
};

// Keeps the last of the items that share an id, in their order, and returns how many went.
template <typename Item>
size_t drop_earlier_twins(std::vector<Item>& items) {
  std::vector<size_t> order(items.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return items[a].id < items[b].id; });
  std::vector<bool> dropped(items.size());
  for (size_t i = 1; i < order.size(); ++i)
    dropped[order[i - 1]] = items[order[i - 1]].id == items[order[i]].id;
  return std::erase_if(items, [&](const Item& item) { return dropped[&item - items.data()]; });
}

}  // namespace

MapFiles read_panoptic(const std::filesystem::path& path, std::filesystem::path folder,
                       bool is_truth, size_t threads) {
  if (std::error_code ignored; is_directory(path, ignored))
    fail("{}: this is a folder; give the panoptic JSON file", printable(path.native()));
  const Input input(path);
  MapFiles set{.source = input.name()};
  JsonFile file(input);
  if (file.peek() != '{')
    fail("{}: this is not COCO's panoptic JSON; give an object with \"annotations\"", set.source);
  file.members([&](const std::string& key) {
    if (key == "annotations") {
      file.records(panoptic_list<PanopticAnnotationReader>("annotation", set.files, threads));
    } else if (key == "categories" && is_truth) {
      file.records(panoptic_list<PanopticCategoryReader>("category", set.categories, threads));
    } else {
      file.skip_value();
    }
  });
  file.finish();
  if (set.files.empty() || (is_truth && set.categories.empty())) {
    fail("{}: it has no \"{}\"; give COCO's panoptic JSON", set.source,
         set.files.empty() ? "annotations" : "categories");
  }

  if (folder.empty())
    folder = std::filesystem::path(without_gzip(path.native())).replace_extension();
  if (std::error_code ignored; !is_directory(folder, ignored)) {
    fail("{}: there is no folder {}; put its PNG files there, or give `{}`", set.source,
         printable(folder.native()), is_truth ? "truth_dir" : "result_dir");
  }
  size_t twins = drop_earlier_twins(set.files) + drop_earlier_twins(set.categories);
  for (MapFile& map : set.files) {
    map.path = (folder / map.path).native();
    twins += drop_earlier_twins(map.segments);
  }
  std::ranges::sort(set.files, {}, &MapFile::id);
  if (twins > 0) {
    set.warnings.push_back(
        str("{}: {} passed over, for a later one has the same image, segment or category id.",
            set.source, counted(twins, "record was", "records were")));
  }
  return set;
}

}  // namespace boresight::detail
