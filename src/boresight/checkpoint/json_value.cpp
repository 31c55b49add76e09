#include "boresight/checkpoint/json_value.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "boresight/core/text.h"

namespace boresight::detail {

// nlohmann's event interface. Unlike its tree, this keeps the members' order and repeated keys.
class JsonTreeBuilder {
 public:
  explicit JsonTreeBuilder(const std::string& source) : source_(source) {}

  bool null() { return add(JsonValue::kNull); }
  bool boolean(bool value) { return add(JsonValue::kFlag, value ? 1 : 0); }
  bool number_integer(int64_t value) { return number_float(static_cast<double>(value), {}); }
  bool number_unsigned(uint64_t value) {
    const auto number = static_cast<double>(value);
    if (value > uint64_t{1} << 62) return number_float(number, {});
    return add(JsonValue::kCount, static_cast<int64_t>(value), number);
  }
  bool number_float(double value, const std::string& /*spelling*/) {
    return add(JsonValue::kNumber, 0, value);
  }
  bool string(std::string& value) {
    add(JsonValue::kText);
    last_->text_ = std::move(value);
    return true;
  }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(JsonValue::kObject); }
  bool start_array(size_t /*size*/) { return open(JsonValue::kArray); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }
  bool parse_error(size_t at, const std::string& /*token*/, const std::exception& /*error*/) {
    fail("{}: the JSON is not valid at byte {}", source_, at);
  }

  JsonValue root;

 private:
  bool add(JsonValue::Kind kind, int64_t count = 0, double number = 0) {
    last_ = open_.empty() ? &root : &open_.back()->children_.emplace_back();
    const bool in_array = !open_.empty() && open_.back()->kind_ == JsonValue::kArray;
    last_->key_ = in_array ? open_.back()->key_ : key_;
    last_->kind_ = kind;
    last_->count_ = count;
    last_->number_ = number;
    last_->source_ = source_;
    return true;
  }
  bool open(JsonValue::Kind kind) {
    if (open_.size() > 200) fail("{}: the JSON is nested too deeply", source_);
    add(kind);
    open_.push_back(last_);
    return true;
  }

  const std::string& source_;
  std::string key_;
  JsonValue* last_ = nullptr;
  std::vector<JsonValue*> open_;
};

JsonValue JsonValue::parse(std::string_view text, const std::string& source) {
  JsonTreeBuilder builder(source);
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder.root);
}

void JsonValue::expect(bool sound, const char* what) const {
  if (!sound) fail("{}: {} should be {}", source_, key_.empty() ? "the JSON" : quote(key_), what);
}

bool JsonValue::flag() const {
  expect(kind_ == kFlag, "true or false");
  return count_ != 0;
}

int64_t JsonValue::count() const {
  expect(kind_ == kCount, "a whole number from 0 up");
  return count_;
}

double JsonValue::number() const {
  expect(kind_ == kCount || kind_ == kNumber || kind_ == kNull, "a number");
  return kind_ == kNull ? NAN : number_;
}

const std::string& JsonValue::text() const {
  expect(kind_ == kText, "text");
  return text_;
}

const std::vector<JsonValue>& JsonValue::items() const {
  expect(kind_ == kArray, "a list");
  return children_;
}

const std::vector<JsonValue>& JsonValue::members() const {
  expect(kind_ == kObject, "an object");
  return children_;
}

const JsonValue& JsonValue::operator[](std::string_view key) const {
  for (const JsonValue& member : members()) {
    if (member.key_ == key) return member;
  }
  fail("{}: {} lacks {}", source_, key_.empty() ? "the JSON" : quote(key_), quote(key));
}

}  // namespace boresight::detail
