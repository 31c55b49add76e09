#include "boresight/checkpoint/safetensors.h"

#include <algorithm>
#include <set>

#include "boresight/checkpoint/json.h"
#include "boresight/core/bytes.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr uint64_t kLongestHeader = 100'000'000;

// 0 for a type that we do not know.
uint64_t element_size(std::string_view dtype) {
  static constexpr std::pair<std::string_view, uint64_t> kSizes[] = {
      {"F32", 4},     {"F16", 2},     {"BF16", 2},        {"F64", 8},        {"I64", 8},
      {"I32", 4},     {"I16", 2},     {"I8", 1},          {"U64", 8},        {"U32", 4},
      {"U16", 2},     {"U8", 1},      {"BOOL", 1},        {"C64", 8},        {"F8_E5M2", 1},
      {"F8_E4M3", 1}, {"F8_E8M0", 1}, {"F8_E4M3FNUZ", 1}, {"F8_E5M2FNUZ", 1}};
  for (const auto& [name, size] : kSizes) {
    if (name == dtype) return size;
  }
  return 0;
}

void check_tensors(const std::vector<SavedTensor>& tensors, const std::string& source) {
  std::set<std::string_view> names = {"__metadata__"};
  for (const SavedTensor& tensor : tensors) {
    if (!names.insert(tensor.name).second) {
      fail("{}: the name {} is taken twice", source, quote(tensor.name));
    }
    uint64_t size = element_size(tensor.dtype);
    if (size == 0) {
      fail("{}: {} has the unknown dtype {}", source, quote(tensor.name), quote(tensor.dtype));
    }
    bool overflows = false;
    for (const uint64_t length : tensor.shape) {
      overflows |= __builtin_mul_overflow(size, length, &size);
    }
    if (overflows || size != tensor.bytes.size()) {
      fail("{}: {} has {}, which does not fit its shape and dtype", source, quote(tensor.name),
           counted(tensor.bytes.size(), "byte"));
    }
  }
}

// Without their sign, floats order as their bits do: finite, then infinity, then NaN.
template <typename Bits>
Finiteness classify_floats(std::string_view bytes, Bits infinity) {
  constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  Bits largest = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    Bits bits;
    std::memcpy(&bits, bytes.data() + at, sizeof bits);
    largest = std::max<Bits>(largest, bits & kMagnitude);
  }
  if (largest < infinity) return Finiteness::kFinite;
  return largest == infinity ? Finiteness::kInfinite : Finiteness::kNan;
}

SavedTensor read_entry(const std::string& name, const Json& entry, std::string_view data,
                       const std::string& source) {
  const Json& range = entry.at("data_offsets");
  const int64_t begin = as_count(range.at(0), "data_offsets");
  const int64_t end = as_count(range.at(1), "data_offsets");
  if (range.size() != 2 || begin > end || end > std::ssize(data)) {
    fail("{}: {} lies outside the file; was it cut short?", source, quote(name));
  }
  SavedTensor tensor{
      name, entry.at("dtype").get<std::string>(), {}, data.substr(begin, end - begin)};
  for (const Json& size : entry.at("shape").get_ref<const Json::array_t&>()) {
    tensor.shape.push_back(as_count(size, "shape"));
  }
  return tensor;
}

// Each entry is taken as soon as it is parsed, and dropped. In the tree, a repeated name would be
// lost, and adding a key takes time in proportion to the keys before it.
std::vector<SavedTensor> read_header(std::string_view header, std::string_view data,
                                     const std::string& source) {
  using Event = Json::parse_event_t;
  std::vector<SavedTensor> tensors;
  std::string name;
  const auto take = [&](int depth, Event event, Json& value) {
    if (event == Event::key) {
      const auto& key = value.get_ref<const std::string&>();
      if (depth == 1) name = key;
      return depth == 1 || key == "dtype" || key == "shape" || key == "data_offsets";
    }
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (name != "__metadata__") tensors.push_back(read_entry(name, value, data, source));
    return false;
  };
  const auto check = [&](const Json& rest) {
    if (!rest.is_object()) fail("{}: the header should be a JSON object", source);
  };
  read_json(header, source, check, take);
  return tensors;
}

}  // namespace

std::string safetensors_header(std::vector<SavedTensor>& tensors, const std::string& source) {
  check_tensors(tensors, source);
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const SavedTensor& tensor) { return element_size(tensor.dtype); });
  JsonWriter json;
  json.begin_object().key("__metadata__").begin_object().key("format").value("pt").end_object();
  uint64_t offset = 0;
  for (const SavedTensor& tensor : tensors) {
    json.key(tensor.name).begin_object().key("dtype").value(tensor.dtype);
    json.key("shape").array(tensor.shape).key("data_offsets").begin_array().value(offset);
    json.value(offset += tensor.bytes.size()).end_array().end_object();
  }
  std::string text = json.end_object().take();
  text.append(-text.size() % 8, ' ');
  if (text.size() > kLongestHeader) fail("{}: too many tensors for one file; split it", source);
  ByteWriter header;
  header.text(text);
  return header.bytes;
}

std::vector<SavedTensor> parse_safetensors(std::string_view file, const std::string& source) {
  uint64_t length = UINT64_MAX;
  if (file.size() >= 8) std::memcpy(&length, file.data(), 8);
  if (length > kLongestHeader || length > file.size() - 8) {
    fail("{}: this is not a safetensors file, or it is cut short", source);
  }
  const std::string_view data = file.substr(8 + length);
  std::vector<SavedTensor> tensors = read_header(file.substr(8, length), data, source);
  check_tensors(tensors, source);
  std::ranges::stable_sort(tensors, {}, [](const SavedTensor& tensor) {
    return std::pair(tensor.bytes.data(), tensor.bytes.size());
  });
  const char* next = data.data();
  for (const SavedTensor& tensor : tensors) {
    if (tensor.bytes.data() != next) {
      fail("{}: {} overlaps another tensor or follows a gap", source, quote(tensor.name));
    }
    next += tensor.bytes.size();
  }
  if (next != data.data() + data.size()) fail("{}: bytes follow the last tensor", source);
  return tensors;
}

Finiteness finiteness(const SavedTensor& tensor) {
  if (tensor.dtype == "F32" || tensor.dtype == "C64") {
    return classify_floats<uint32_t>(tensor.bytes, 0x7F800000);
  }
  if (tensor.dtype == "F16") return classify_floats<uint16_t>(tensor.bytes, 0x7C00);
  if (tensor.dtype == "BF16") return classify_floats<uint16_t>(tensor.bytes, 0x7F80);
  if (tensor.dtype == "F64") return classify_floats<uint64_t>(tensor.bytes, 0x7FF0000000000000);
  return Finiteness::kFinite;
}

}  // namespace boresight::detail
