#include "boresight/dataset/image_fields.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "boresight/core/text.h"
#include "boresight/dataset/image_names.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/archive.h"
#include "boresight/io/file_names.h"
#include "boresight/io/json_file.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

// The columns that may say which image a record is about, the surest first.
constexpr std::array<std::string_view, 9> kNamingColumns = {
    "image_id", "file_name", "filename", "id", "file", "image", "path", "name", "video"};
constexpr size_t kMostColumnsNamed = 30;

struct FieldRecord {
  std::array<std::string, kNamingColumns.size() + 1>
      names;  // The last is a JSON key, or a first column.
  std::string value;
};

struct FieldFile {
  std::vector<FieldRecord> records;
  std::set<std::string> columns;  // The first few, for messages.
  bool has_key = false;

  void note_column(const std::string& name) {
    if (columns.size() < kMostColumnsNamed) columns.insert(name);
  }
  [[nodiscard]] std::string column_list() const {
    std::vector<std::string> quoted;
    for (const std::string& name : columns) quoted.push_back(quote(name));
    return joined(quoted);
  }
};

size_t naming_place(std::string name) {
  for (char& c : name)
    c = c == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return std::ranges::find(kNamingColumns, name) - kNamingColumns.begin();
}

// A list becomes its items with commas between them. Null and NaN are no value.
std::string json_field_text(JsonScanner& json, const std::string& key, bool in_list = false) {
  if (json.peek() == '{' || (json.peek() == '[' && in_list)) {
    json.refuse(str("{} holds more than plain values; name a field inside it, as in {}", quote(key),
                    quote(key + ".name")));
  }
  if (json.peek() == '[') {
    std::vector<std::string> items;
    json.elements(key, [&] { items.push_back(json_field_text(json, key, true)); });
    return joined(items);
  }
  if (json.take("null") || json.take("NaN")) return {};
  for (const char* word : {"true", "false", "Infinity", "-Infinity"}) {
    if (json.take(word)) return word;
  }
  return json.id(key).str();
}

// Follows nested objects only along `key`. `path` is theirs so far, with its last dot.
void read_json_fields(JsonScanner& json, const std::string& key, const std::string& path,
                      FieldRecord& record, FieldFile& file) {
  json.expect('{', "an object with an image's fields");
  if (json.take('}')) return;
  do {
    const std::string name = path + std::string(json.key());
    const size_t place = naming_place(name);
    file.note_column(name);
    if (name == key) {
      file.has_key = true;
      record.value = json_field_text(json, key);
      if (place < kNamingColumns.size()) record.names[place] = record.value;
    } else if (json.peek() == '{' && key.starts_with(name + '.') && path.size() < kMaxJsonDepth) {
      read_json_fields(json, key, name + '.', record, file);
    } else if (place < kNamingColumns.size() && json.peek() != '{' && json.peek() != '[') {
      record.names[place] = json_field_text(json, name);
    } else {
      json.skip_value();
    }
  } while (json.take(','));
  json.expect('}', "',' or '}'");
}

class FieldBatch : public RecordBatch {
 public:
  FieldBatch(const std::string& key, FieldFile& all) : key_(key), all_(all) {}

  void read(JsonScanner& json) override {
    FieldRecord record;
    read_json_fields(json, key_, {}, record, own_);
    own_.records.push_back(std::move(record));
  }
  void commit(double /*share*/) override {
    std::ranges::move(own_.records, std::back_inserter(all_.records));
    for (const std::string& name : own_.columns) all_.note_column(name);
    all_.has_key |= own_.has_key;
    clear();
  }
  void clear() override { own_ = {}; }

 private:
  const std::string& key_;
  FieldFile& all_;
  FieldFile own_;
};

void read_field_list(JsonFile& json, const std::string& key, FieldFile& file) {
  json.records(
      {.noun = "image", .make_batch = [&] { return std::make_unique<FieldBatch>(key, file); }});
}

// The "images" of a COCO file, without reading what follows them.
FieldFile read_coco_fields(const Input& input, const std::string& key) {
  FieldFile file;
  JsonFile json(input);
  if (json.peek() != '{') return file;
  bool done = false;
  json.members(
      [&](const std::string& name) {
        if (name != "images" || json.peek() != '[') return json.skip_value();
        read_field_list(json, key, file);
        done = true;
      },
      &done);
  return file;
}

FieldFile read_json_attributes(const Input& input, const std::string& key) {
  FieldFile file;
  JsonFile json(input);
  if (json.peek() == '[') {
    read_field_list(json, key, file);
  } else {
    FieldFile listed;
    json.members([&](const std::string& name) {
      if (name == "images" && json.peek() == '[') return read_field_list(json, key, listed);
      if (json.peek() != '{') return json.skip_value();
      FieldRecord record;
      json.scan([&](JsonScanner& scanner) { read_json_fields(scanner, key, {}, record, file); });
      record.names = {};
      record.names.back() = name;
      file.records.push_back(std::move(record));
    });
    if (!listed.records.empty()) file = std::move(listed);
  }
  json.finish();
  return file;
}

FieldFile read_csv_attributes(const std::string& text, const std::string& name,
                              const std::string& key) {
  FieldFile file;
  TextRows rows(text, name, TextRows::kCommas);
  if (!rows.next())
    fail("{}: the file is empty; give a header and a row for each image", printable(name));
  rows.keep_separator();
  std::vector<std::string> header;
  for (size_t i = 0; i < rows.size(); ++i) file.note_column(header.emplace_back(rows[i]));
  const bool has_exact = std::ranges::count(header, key) > 0;
  const auto is_key = [&](const std::string& title) {
    return has_exact ? title == key : lower_case(title) == lower_case(key);
  };
  const size_t column = std::ranges::find_if(header, is_key) - header.begin();
  file.has_key = column < header.size();
  if (std::ranges::count_if(header, is_key) > 1)
    rows.refuse(str("two columns are named {}; rename one", quote(key)));
  std::vector<std::pair<size_t, size_t>> naming;
  for (size_t i = 0; i < header.size(); ++i) {
    if (const size_t place = naming_place(header[i]); i == 0 || place < kNamingColumns.size())
      naming.emplace_back(i, place);
  }
  while (file.has_key && rows.next()) {
    if (rows.size() > header.size()) {
      rows.refuse(
          str("the row has {}, and the header {}; put a value that holds a separator in quotes",
              counted(rows.size(), "field"), header.size()));
    }
    const auto cell = [&](size_t i) { return i < rows.size() ? rows[i] : ""; };
    FieldRecord& record = file.records.emplace_back();
    record.value = cell(column);
    // The apostrophe is what keeps a name text in a spreadsheet.
    for (const auto& [i, place] : naming)
      record.names[place] = cell(i).substr(cell(i).starts_with('\'') ? 1 : 0);
  }
  return file;
}

const ImageInfo& info_or_blank(const Table* truth, const Id& id) {
  static const ImageInfo blank;
  const uint32_t index = truth == nullptr ? kNone : truth->image_ids.find(id);
  return index == kNone ? blank : truth->images[index];
}

// Pairs the records of a file with images, by one of its columns.
class AttributeJoin {
 public:
  AttributeJoin(const Table* truth, std::span<const Id> images, const std::string& source)
      : truth_(truth), images_(images), source_(source) {}

  /// Empty if the column names none of the images.
  std::optional<FieldValues> by(const FieldFile& file, size_t column) {
    values_.clear();
    conflicts_.clear();
    for (const FieldRecord& record : file.records) {
      const std::string& name = record.names[column];
      if (name.empty()) continue;
      const auto [entry, is_new] = values_.try_emplace(name, record.value);
      if (!is_new && entry->second != record.value) conflicts_.try_emplace(name, record.value);
    }
    const std::string_view title = column < kNamingColumns.size() ? kNamingColumns[column] : "";
    if (title == "video")
      return by_text([&](const Id& id) { return info_or_blank(truth_, id).video; });
    if (title.starts_with("file") || title == "path") return by_file();
    if (auto found = by_text([](const Id& id) { return id.str(); })) return found;
    return by_file();
  }

 private:
  [[nodiscard]] const std::string& value_of(const std::string& name) const {
    if (const auto other = conflicts_.find(name); other != conflicts_.end()) {
      fail("{}: {} has both {} and {}; keep one row for it", source_, quote(name),
           quote(values_.at(name)), quote(other->second));
    }
    return values_.at(name);
  }

  // A spreadsheet drops the zeros of "000139", so failing the text itself, its number is sought.
  std::optional<FieldValues> by_text(const auto& text_of) const {
    std::set<std::string> texts;
    for (const Id& id : images_) texts.insert(text_of(id));
    std::unordered_map<std::string, std::string> by_number;
    for (const auto& entry : values_) {
      if (!texts.contains(entry.first))
        by_number.emplace(as_number(entry.first).str(), entry.first);
    }
    FieldValues found(images_.size());
    bool any = false;
    for (size_t i = 0; i < images_.size(); ++i) {
      std::string name = text_of(images_[i]);
      if (!values_.contains(name)) {
        const auto same = by_number.find(as_number(name).str());
        if (same == by_number.end()) continue;
        name = same->second;
      }
      found[i] = value_of(name);
      any = true;
    }
    return any ? std::optional(std::move(found)) : std::nullopt;
  }

  // An image and a record must each be the other's best match: a file may list other splits too.
  [[nodiscard]] std::optional<FieldValues> by_file() const {
    std::vector<ImageName> of_images, of_records;
    for (const Id& id : images_) {
      const ImageInfo& info = info_or_blank(truth_, id);
      const std::string& file = info.picture.empty() ? info.file_name : info.picture;
      of_images.emplace_back(file.empty() ? id.str() : file, !file.empty());
    }
    std::vector<const std::string*> names;
    for (const auto& entry : values_) {
      names.push_back(&entry.first);
      of_records.emplace_back(entry.first, has_picture_suffix(entry.first));
    }
    const NameIndex image_index(of_images), record_index(of_records);
    FieldValues found(images_.size());
    bool any = false;
    for (size_t i = 0; i < images_.size(); ++i) {
      const uint32_t record = record_index.find(of_images[i]);
      if (record == kNone) continue;
      const uint32_t image =
          record == NameIndex::kAmbiguous ? record : image_index.find(of_records[record]);
      if (image == NameIndex::kAmbiguous) {
        fail("{}: the name {} means several images or rows; add the folders, or use image_id",
             source_, quote(of_images[i].stem()));
      }
      if (image != i) continue;
      found[i] = value_of(*names[record]);
      any = true;
    }
    return any ? std::optional(std::move(found)) : std::nullopt;
  }

  const Table* truth_;
  std::span<const Id> images_;
  const std::string& source_;
  std::map<std::string, std::string> values_;     // By the name in the column.
  std::map<std::string, std::string> conflicts_;  // Another value of such a name.
};

// Those of the pictures where they are known, from the last folder that all share.
FieldValues folders_of(const Table& truth, std::span<const Id> images) {
  FieldValues folders;
  bool from_pictures = false;
  for (const Id& id : images) {
    const ImageInfo& info = info_or_blank(&truth, id);
    from_pictures |= !info.picture.empty();
    std::string path = !info.picture.empty()                              ? info.picture
                       : info.file_name.find_first_of("/\\") != path.npos ? info.file_name
                                                                          : id.str();
    std::ranges::replace(path, '\\', '/');
    const std::string folder = std::filesystem::path(path).lexically_normal().parent_path();
    folders.push_back(folder.empty() ? "." : folder);
  }
  if (!from_pictures) return folders;
  std::string_view shared = folders[0];
  for (const std::string& folder : folders)
    shared = shared.substr(0, std::ranges::mismatch(shared, folder).in1 - shared.begin());
  const size_t cut = shared.rfind('/') + 1;
  for (std::string& folder : folders) folder.erase(0, cut);
  return folders;
}

std::string stored_field(const ImageInfo& info, const std::string& key) {
  if (key == "file_name") return info.file_name;
  if (key == "video") return info.video;
  if (key == "frame" && !info.video.empty()) return str("{}", info.frame);
  if (key == "width" && info.width > 0) return std::to_string(info.width);
  if (key == "height" && info.height > 0) return std::to_string(info.height);
  return {};
}

}  // namespace

FieldValues image_field(const Table& truth, std::span<const Id> images, const std::string& key) {
  FieldFile file;
  if (std::error_code ignored;
      std::filesystem::is_regular_file(truth.origin, ignored) && !truth.named_by_file) {
    file = read_coco_fields(Input(truth.origin), key);
  }
  FieldValues values;
  if (file.has_key) {
    std::unordered_map<std::string, const std::string*> by_id;
    const size_t column = naming_place("id");
    for (const FieldRecord& record : file.records) by_id[record.names[column]] = &record.value;
    for (const Id& id : images) {
      const auto found = by_id.find(id.str());
      values.push_back(found == by_id.end() ? "" : *found->second);
    }
    return values;
  }
  if (key == "folder") return folders_of(truth, images);
  for (const Id& id : images) values.push_back(stored_field(info_or_blank(&truth, id), key));
  if (!std::ranges::all_of(values, &std::string::empty)) return values;
  file.columns.insert("folder");
  for (const char* name : {"file_name", "video", "frame", "width", "height"}) {
    if (!truth.images.empty() && !stored_field(truth.images[0], name).empty())
      file.columns.insert(name);
  }
  fail("{}: no image has the field {}; give `by` one of {}, or a column of `attributes`",
       truth.source, quote(key), file.column_list());
}

FieldValues image_attribute(const Table* truth, std::span<const Id> images,
                            const std::filesystem::path& file, const std::string& key) {
  refuse_archive(file);
  const std::string text = read_text(file);
  const std::string source = printable(file.native());
  const size_t first = text.find_first_not_of(" \t\r\n");
  const FieldFile read = first != text.npos && (text[first] == '[' || text[first] == '{')
                             ? read_json_attributes(Input(text, source), key)
                             : read_csv_attributes(text, file.native(), key);
  if (!read.has_key) {
    fail("{}: there is no column {}; {}", source, quote(key),
         read.columns.empty() ? "give each image a record of fields"
                              : "give `by` one of " + read.column_list());
  }
  AttributeJoin join(truth, images, source);
  // A video's name is tried last, after a first column of any title.
  for (const size_t column : {0, 1, 2, 3, 4, 5, 6, 7, 9, 8}) {
    if (std::optional<FieldValues> values = join.by(read, column)) return std::move(*values);
  }
  fail("{}: it names none of the images{}; give it a column image_id or file_name", source,
       images.empty() ? "" : ", such as " + show(images[0]));
}

}  // namespace boresight::detail
