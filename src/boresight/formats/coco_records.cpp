#include "boresight/formats/coco_records.h"

#include <cmath>
#include <tuple>
#include <utility>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"
#include "boresight/formats/coco_patterns.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

// For fields that exporters write as 1, 1.0, "1", true or null alike.
double loose_number(JsonScanner& json, std::string_view name) {
  if (json.peek() == '"') return parse_number(json.string(name), name);
  if (json.take("true")) return 1;
  if (json.take("false") || json.take("null")) return 0;
  const double value = json.number(name);
  if (!std::isfinite(value)) fail("{} is {}; every number must be finite", name, value);
  return value;
}

// Likewise, where "", [] and NaN also mean that there is none.
double optional_number(JsonScanner& json, std::string_view name) {
  return json.take("\"\"") || json.take("[]") || json.take("NaN") ? 0 : loose_number(json, name);
}

std::string loose_text(JsonScanner& json) {
  if (json.peek() == '"') return std::string(json.string({}));
  const char* const start = json.at;
  json.skip_value();
  return *start == '-' || (*start >= '0' && *start <= '9') ? std::string(start, json.at) : "";
}

// For fields that are not COCO's own: a number, or else whatever some other program means by them.
std::optional<double> number_if_any(JsonScanner& json) {
  const char first = json.peek();
  if (first >= '0' && first <= '9') return json.number({});
  json.skip_value();
  return std::nullopt;
}

bool is_count_below(std::optional<double> value, double limit) {
  return value && *value < limit && *value == std::floor(*value);
}

inline void require_finite(std::string_view name, std::span<const double> values) {
  for (const double value : values) {
    if (!std::isfinite(value)) {
      fail("{} holds {}; every number must be finite. Has the model diverged?", name, value);
    }
  }
}

Quad read_quad(JsonScanner& json, bool corners, Column<double>& numbers) {
  const char* const name = corners ? "poly" : "rbox";
  numbers.clear();
  json.numbers(name, numbers);
  require_finite(name, numbers);
  if (numbers.size() != (corners ? kQuadNumbers : 5)) {
    fail("{} has {}; it needs {}", name, counted(numbers.size(), "number"),
         corners ? "8: x and y of four corners" : "5: the centre, width, height and radians");
  }
  if (!corners) return quad_of({numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]});
  Quad quad;
  std::copy_n(numbers.begin(), quad.size(), quad.begin());
  return quad;
}

// Images are large, so they are moved to the table once, when their number is known.
class ImageBatch : public RecordBatch {
 public:
  using Images = std::vector<std::pair<Id, ImageInfo>>;

  ImageBatch(Table& table, std::shared_ptr<std::vector<Images>> committed)
      : table_(table), committed_(std::move(committed)) {}

  void commit(double /*share*/) override { committed_->push_back(std::exchange(images_, {})); }
  void clear() override { images_.clear(); }
  void finish() override {
    size_t count = table_.images.size();
    for (const Images& images : *committed_) count += images.size();
    table_.images.reserve(count);
    table_.image_ids.reserve(count);
    prefault(std::as_bytes(std::span(table_.images.data(), count)));
    for (Images& images : std::exchange(*committed_, {})) {
      for (auto& [id, image] : images) table_.list_image(id) = std::move(image);
    }
  }

  void read(JsonScanner& json) override {
    std::optional<Id> id;
    ImageInfo image{.listed = true};
    const auto ids = [&](std::string_view name, std::vector<Id>& out) {
      json.elements(name, [&] { out.push_back(json.id(name)); });
    };
    json.members(layout_, [&](int key) {
      if (json.take("null")) return;
      if (int64_t integer = 0; key == 0)
        id = json.take_small_integer(integer) ? integer : json.id("id");
      if (key == 1) image.width = side(json, "width");
      if (key == 2) image.height = side(json, "height");
      if (key == 3) image.file_name = loose_text(json);
      if (key == 4) ids("neg_category_ids", image.absent_categories);
      if (key == 5) ids("not_exhaustive_category_ids", image.partial_categories);
      if (key == 6) image.video = loose_text(json);
      if (key == 7) image.frame = number_if_any(json).value_or(0);
      if (key == 8) image.crowd_index = number_if_any(json);
      if (key == 9) image.time = number_if_any(json);
    });
    if (image.video.empty()) image.time.reset();
    if (!id) fail("there is no \"id\"; every image needs one");
    images_.emplace_back(std::move(*id), std::move(image));
  }

 private:
  static uint32_t side(JsonScanner& json, std::string_view name) {
    const double value = optional_number(json, name);
    if (value > kMaxMaskPixels) fail("{} is {}, and the limit is {}", name, value, kMaxMaskPixels);
    return value > 0 ? static_cast<uint32_t>(value) : 0;
  }

  Table& table_;
  std::shared_ptr<std::vector<Images>> committed_;
  Images images_;
  ObjectLayout layout_{{"id", "width", "height", "file_name", "neg_category_ids",
                        "not_exhaustive_category_ids", "video", "frame", "crowdIndex", "time"}};
};

class CategoryBatch : public TableBatch {
 public:
  using TableBatch::TableBatch;

  void read(JsonScanner& json) override {
    std::optional<Id> id;
    CategoryInfo category{.listed = true};
    json.members(layout_, [&](int key) {
      if (key == 0) id = json.id("id");
      if (key == 1) category.name = loose_text(json);
      if (key == 2) category.group = loose_text(json);
      if (key != 3) return;
      if (json.peek() != '[') return json.skip_value();
      category.keypoint_names.clear();
      json.elements("keypoints", [&] { category.keypoint_names.push_back(loose_text(json)); });
    });
    if (!id) fail("there is no \"id\"; every category needs one");
    rows_.list_category(*id) = std::move(category);
  }

 private:
  ObjectLayout layout_{{"id", "name", "frequency", "keypoints"}};
};

class AnnotationBatch : public TableBatch {
 public:
  AnnotationBatch(Table& table, Side side, const CocoReading& reading, const IdIndex* known)
      : TableBatch(table),
        truth_(side == Side::kTruth),
        reading_(reading),
        known_(known),
        patterns_(side, reading, known),
        layout_(keys(truth_)) {
    known_images_ = known == nullptr ? 0 : known->size();
  }

  size_t read_alike(std::string_view& text, const char* limit) override {
    return patterns_.read(text, limit, rows_, codec_);
  }
  void learn(const char* record, const char* next) override { patterns_.learn(record, next); }

  void read(JsonScanner& json) override {
    Record record;
    json.members(layout_, [&](int key) { read_field(json, key, record); });
    if (record.image == kNone) fail("there is no \"image_id\"; every record needs one");
    if (record.category == kNone) {
      if (truth_) fail("there is no \"category_id\"; every annotation needs one");
      record.category = rows_.intern_category(kClassless);
    }
    // A polygon of four points may stand for a rotated box.
    const bool lacks_quad = reading_.quads && !record.has(kPoly) && !record.has(kRbox);
    if (!record.has(kBox) || (truth_ && !record.has(kArea)) || lacks_quad)
      read_skipped_shapes(json, record);
    add(record);
    if (record.has(kPoly) || record.has(kRbox)) add_quad(json, record);
    if ((record.given >> kTrack & ((1 << (kId - kTrack)) - 1)) != 0) add_other_fields(json, record);
  }

 private:
  enum Key {
    kImage,
    kCategory,
    kBox,
    kMask,
    kPose,
    kPoly,
    kRbox,
    kObb,
    kScore,
    kTrack,
    kFileName,
    kVideo,
    kFrame,
    kTime,
    kDifficulty,
    kId,
    kArea,
    kIsCrowd,
    kIsIgnored,
    kVisible
  };

  // Not std::optional: clearing and copying those was a fifth of the time that a record takes.
  struct Record {
    uint32_t image = kNone;
    uint32_t category = kNone;
    uint8_t flags = 0;
    uint32_t given = 0;  // A bit for each Key. Without its bit, a value below is not set.
    std::array<double, 4> box;
    double score, area, visible;
    uint64_t id;
    StoredMask mask;
    std::span<const double> pose;
    const char* skipped_mask = nullptr;
    const char* skipped_pose = nullptr;
    const char *poly, *rect;
    uint64_t track;
    double frame, time;
    int difficulty;
    const char *file_name, *video;

    [[nodiscard]] bool has(Key key) const { return (given >> key & 1) != 0; }
    void note(int key, bool present = true) { given = (given & ~(1 << key)) | int{present} << key; }
  };

  static std::vector<std::string_view> keys(bool truth) {
    std::vector<std::string_view> all = {"image_id",  "category_id", "bbox",       "segmentation",
                                         "keypoints", "poly",        "rbox",       "obb",
                                         "score",     "track_id",    "file_name",  "video",
                                         "frame",     "time",        "difficulty", "id",
                                         "area",      "iscrowd",     "ignore",     "num_keypoints"};
    if (!truth) all.resize(kTime + 1);
    return all;
  }

  void read_field(JsonScanner& json, int key, Record& record) {
    if (json.peek() == 'n' && key != kScore && json.take("null")) return;
    int64_t integer = 0;
    switch (key) {
      case kImage:
        record.image = json.take_small_integer(integer)
                           ? number_of_image(integer, known_, rows_)
                           : number_of_image(json.id("image_id"), known_, rows_);
        return;
      case kCategory:
        record.category = json.take_small_integer(integer)
                              ? rows_.intern_category(integer)
                              : rows_.intern_category(json.id("category_id"));
        return;
      case kBox:
        return record.note(kBox, read_box(json, record.box));
      case kMask:
        if (!reading_.masks) return skip(json, record.skipped_mask);
        record.mask = read_mask(json);
        return record.note(kMask);
      case kPose:
        if (!reading_.keypoints) return skip(json, record.skipped_pose);
        record.pose = read_pose(json);
        return;
      case kPoly:
      case kRbox:
      case kObb:
        record.note(key == kPoly ? kPoly : kRbox);
        return skip(json, key == kPoly ? record.poly : record.rect);
      case kScore:
        if (truth_) return json.skip_value();
        record.score = json.number("score");
        return record.note(kScore);
      case kTrack:
      case kFileName:
      case kVideo:
      case kFrame:
      case kTime:
      case kDifficulty:
        return read_other_field(json, key, record);
      case kId: {
        if (json.take_small_integer(integer)) {
          record.id = integer;
          return record.note(kId);
        }
        const Id id = json.id("id");
        if (id == "0") record.flags |= kLooselyRead;
        record.id = id.is_integer() ? id.integer() : checksum(show(id));
        return record.note(kId);
      }
      case kArea:
        record.area = loose_number(json, "area");
        return record.note(kArea);
      case kVisible:
        if (json.peek() == '"') record.flags |= kLooselyRead;
        record.visible = loose_number(json, "num_keypoints");
        return record.note(kVisible);
      default:
        const RowFlag flag = key == kIsCrowd ? kCrowd : kIgnore;
        if (json.peek() == '"' || json.peek() == '[' || json.peek() == 'N')
          record.flags |= kLooselyRead;
        record.flags &= ~flag;
        if (optional_number(json, key == kIsCrowd ? "iscrowd" : "ignore") != 0)
          record.flags |= flag;
    }
  }

  // Results may name their image's file, as Ultralytics' do. The rest is what we write ourselves.
  void read_other_field(JsonScanner& json, int key, Record& record) const {
    if (key == kFileName ? truth_ : !reading_.keeps_all()) return json.skip_value();
    if (key == kFileName || key == kVideo) {
      record.note(key, json.peek() == '"' && !truth_);
      return skip(json, key == kVideo ? record.video : record.file_name);
    }
    const std::optional<double> value = number_if_any(json);
    record.note(key, key == kFrame || key == kTime
                         ? value && std::isfinite(*value)
                         : is_count_below(value, key == kTrack ? 0x1p53 : 4));
    if (!record.has(static_cast<Key>(key))) return;
    if (key == kTrack) record.track = static_cast<uint64_t>(*value);
    if (key == kFrame) record.frame = *value;
    if (key == kTime) record.time = *value;
    if (key == kDifficulty) record.difficulty = static_cast<int>(*value);
  }

  void add_other_fields(JsonScanner& json, const Record& record) {
    const auto text_at = [&](const char* start) {
      const char* const end = std::exchange(json.at, start);
      std::string text(json.string({}));
      json.at = end;
      return text;
    };
    if (record.has(kFileName) && rows_.images[record.image].file_name.empty())
      rows_.images[record.image].file_name = text_at(record.file_name);
    if (record.has(kVideo) && record.has(kFrame) && rows_.images[record.image].video.empty()) {
      ImageInfo& image = rows_.images[record.image];
      image.video = text_at(record.video);
      image.frame = record.frame;
      if (record.has(kTime)) image.time = record.time;
    }
    if (record.has(kTrack)) {
      rows_.track.resize(rows_.size(), 0);
      rows_.track.back() = record.track + 1;
    }
    if (record.has(kDifficulty)) {
      rows_.too_hard.resize(rows_.size(), 0);
      rows_.too_hard.back() = (1 << record.difficulty) - 1;
    }
  }

  // Ultralytics writes both "poly" and "rbox", and hotcoco calls the second "obb". Unless rotated
  // boxes were asked for, these keys may be anything.
  void add_quad(JsonScanner& json, const Record& record) {
    const bool has_shape = record.has(kBox) || record.has(kMask) || !record.pose.empty();
    if (!reading_.quads && !reading_.keeps_all() && has_shape) return;
    const bool corners = record.has(kPoly);
    const char* const end = std::exchange(json.at, corners ? record.poly : record.rect);
    try {
      const Quad quad = read_quad(json, corners, numbers_);
      rows_.quad.resize(rows_.size(), {});
      rows_.quad.back() = rows_.arena.copy<double>(quad);
    } catch (const InvalidInput&) {
      if (reading_.quads) throw;
    }
    json.at = end;
  }

  static void skip(JsonScanner& json, const char*& start) {
    start = json.at;
    json.skip_value();
  }

  void read_skipped_shapes(JsonScanner& json, Record& record) {
    const char* const end = json.at;
    if (record.skipped_mask != nullptr) {
      json.at = record.skipped_mask;
      record.mask = read_mask(json);
      record.note(kMask);
    }
    if (record.skipped_pose != nullptr) {
      json.at = record.skipped_pose;
      record.pose = read_pose(json);
    }
    json.at = end;
  }

  // False for an empty list.
  bool read_box(JsonScanner& json, std::array<double, 4>& box) {
    if (json.take_plain_array(box)) return true;
    numbers_.clear();
    json.numbers("bbox", numbers_);
    if (numbers_.empty()) return false;
    if (numbers_.size() != 4)
      fail("bbox has {}; it needs 4: x, y, width and height", counted(numbers_.size(), "number"));
    require_finite("bbox", numbers_);
    std::copy_n(numbers_.begin(), 4, box.begin());
    return true;
  }

  std::span<const double> read_pose(JsonScanner& json) {
    numbers_.clear();
    json.numbers("keypoints", numbers_);
    if (numbers_.size() % 3 != 0) {
      fail("keypoints has {}; it needs 3 for each point: x, y and visibility",
           counted(numbers_.size(), "number"));
    }
    require_finite("keypoints", numbers_);
    return rows_.arena.copy<double>(numbers_);
  }

  StoredMask read_mask(JsonScanner& json) {
    numbers_.clear();
    if (json.peek() == '{') return read_rle(json);
    const auto read_ring = [&] {
      const size_t head = numbers_.size();
      numbers_.push_back(0);
      json.numbers("a polygon", numbers_);
      numbers_[head] = static_cast<double>(numbers_.size() - head - 1);
      if (numbers_[head] == 0) numbers_.pop_back();
    };
    const char* const start = json.at;
    json.expect('[', "segmentation as polygons or RLE");
    const bool nested = json.peek() == '[';
    json.at = start;
    if (nested) {
      json.elements("segmentation", read_ring);
    } else {
      read_ring();
    }
    return MaskCodec::store_polygons(numbers_, rows_.arena);
  }

  StoredMask read_rle(JsonScanner& json) {
    char counts_opener = 0;
    size_.clear();
    json.members(rle_layout_, [&](int key) {
      if (key == 1) counts_opener = json.peek();
      if (key == 1 && counts_opener == '"') {
        text_ = json.string("counts");
        return;
      }
      Column<double>& out = key == 0 ? size_ : numbers_;
      out.clear();
      json.numbers(key == 0 ? "size" : "counts", out);
    });
    if (counts_opener == 0 || size_.size() != 2)
      fail("an RLE mask needs \"counts\", and \"size\" as [height, width]");
    return counts_opener == '"' ? codec_.store_text(text_, size_[0], size_[1], rows_.arena)
                                : codec_.store_counts(numbers_, size_[0], size_[1], rows_.arena);
  }

  // Flattened, or the compiler leaves a call for each column of each row.
  [[gnu::flatten]] void add(Record& record) {
    const size_t row = rows_.size();
    if (!record.has(kBox)) {
      record.flags |= kNoBox;
      record.box = {};
    }
    if (truth_) {
      if (!record.has(kArea)) record.flags |= kNoArea;
      if (!record.has(kId)) record.flags |= kNoAnnotationId;
      if (record.has(kVisible) ? record.visible == 0 : !any_visible(record.pose))
        record.flags |= kNoKeypoints;
      rows_.area.push_back(record.has(kArea) ? record.area : 0);
      rows_.annotation_id.push_back(record.has(kId) ? record.id : 0);
    } else {
      if (!record.has(kScore)) record.flags |= kNoScore;
      rows_.score.push_back(record.has(kScore) ? record.score : 1);
      require_finite("score", {&rows_.score.back(), 1});
    }
    rows_.add_row(record.image, record.category, record.box, record.flags);
    if (record.has(kMask) && record.mask.form != StoredMask::kAbsent) {
      rows_.mask.resize(row, {});
      rows_.mask.push_back(record.mask);
    }
    if (!record.pose.empty()) {
      rows_.keypoints.resize(row, {});
      rows_.keypoints.push_back(record.pose);
    }
  }

  const bool truth_;
  const CocoReading reading_;
  const IdIndex* known_;
  CocoPatterns patterns_;
  ObjectLayout layout_;
  ObjectLayout rle_layout_{{"size", "counts"}};
  MaskCodec codec_;
  Column<double> numbers_;
  Column<double> size_;
  std::string text_;
};

}  // namespace

void TableBatch::commit(double share) {
  const bool first = table_.size() == 0;
  table_.append(rows_, known_images_);
  // Room that is never written costs nothing, and growing would copy.
  const auto in_all = [&](size_t count) {
    return static_cast<size_t>(1.25 * static_cast<double>(count) / share);
  };
  if (first) {
    table_.reserve(in_all(rows_.size()));
    // Where most rows bring a new image, the file may be unordered, and later rows bring few.
    if (rows_.size() > 4 * rows_.images.size()) table_.images.reserve(in_all(rows_.images.size()));
  }
  // Page faults would hold up later commits, so the pages are fetched ahead, and outside them.
  constexpr size_t kAhead = 1 << 13;
  const size_t next = table_.size() / kAhead * kAhead + kAhead;
  if (table_.size() - rows_.size() + kAhead >= next) return;
  const auto note = [&](const auto& column) {
    if (column.capacity() >= next + kAhead)
      soon_written_.push_back(std::as_bytes(std::span(column.data() + next, kAhead)));
  };
  std::apply([&](const auto&... columns) { (note(columns), ...); },
             std::tie(table_.image, table_.category, table_.box, table_.score, table_.area,
                      table_.annotation_id, table_.mask, table_.keypoints));
}

// It does no harm if a column has moved since.
void TableBatch::use() {
  for (const auto memory : std::exchange(soon_written_, {})) prefault(memory);
}

std::function<std::unique_ptr<RecordBatch>()> coco_image_batches(Table& table) {
  return [&table, committed = std::make_shared<std::vector<ImageBatch::Images>>()] {
    return std::make_unique<ImageBatch>(table, committed);
  };
}

std::unique_ptr<RecordBatch> coco_category_batch(Table& table) {
  return std::make_unique<CategoryBatch>(table);
}

std::unique_ptr<TableBatch> coco_annotation_batch(Table& table, Side side,
                                                  const CocoReading& reading,
                                                  const IdIndex* known) {
  return std::make_unique<AnnotationBatch>(table, side, reading, known);
}

}  // namespace boresight::detail
