#include "boresight/core/bytes.h"

#include <xxhash.h>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

enum IdTag : uint8_t { kIntegerId, kNumberId, kTextId };

}  // namespace

uint64_t checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void ByteWriter::id(const Id& value) {
  number<uint8_t>(value.is_integer() ? kIntegerId : value.is_text() ? kTextId : kNumberId);
  if (value.is_integer()) {
    number(value.integer());
  } else {
    text(value.str());
  }
}

Id ByteReader::id() {
  const auto tag = number<uint8_t>();
  require(tag <= kTextId);
  if (tag == kIntegerId) return number<int64_t>();
  return tag == kTextId ? Id(std::string(text())) : Id::from_number(text());
}

size_t ByteReader::count() {
  const auto count = number<uint64_t>();
  require(count <= rest_.size());
  return count;
}

void ByteReader::require(bool sound) const {
  if (!sound) fail("{}: the data is damaged or cut short; save it again", source_);
}

std::string_view ByteReader::take(uint64_t size) {
  require(size <= rest_.size());
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

}  // namespace boresight::detail
