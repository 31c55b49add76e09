// The few protocol buffer fields that log records need. The library would outweigh all of ours.
#pragma once

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"

namespace boresight::detail {

class Protobuf {
 public:
  Protobuf& integer(int field, int64_t value) { return varint(field << 3).varint(value); }
  Protobuf& real(int field, double value) { return varint(field << 3 | 1).fixed(value); }
  Protobuf& real(int field, float value) { return varint(field << 3 | 5).fixed(value); }
  Protobuf& blob(int field, std::string_view value) {
    varint(field << 3 | 2).varint(value.size()).out_.bytes += value;
    return *this;
  }
  /// Readers refuse a whole record whose text is not UTF-8.
  Protobuf& text(int field, std::string_view value) { return blob(field, printable(value)); }
  Protobuf& message(int field, const Protobuf& inner) { return blob(field, inner.bytes()); }

  [[nodiscard]] const std::string& bytes() const { return out_.bytes; }

 private:
  Protobuf& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_.number(static_cast<uint8_t>(value | 0x80));
    return fixed(static_cast<uint8_t>(value));
  }
  Protobuf& fixed(auto value) {
    out_.number(value);
    return *this;
  }

  ByteWriter out_;
};

}  // namespace boresight::detail
