// Builds dicts and lists by the calls that make a JsonWriter write JSON, so that a result is laid
// out once, as a template, for both the command and Python. It needs the GIL.
#pragma once

#include <cmath>
#include <concepts>

#include "bindings/support.h"

namespace boresight::python {

/// The result is what `json.loads` would give for JsonWriter's text.
class ObjectWriter {
 public:
  ObjectWriter& begin_object() { return open(nb::dict()); }
  ObjectWriter& end_object() { return close(); }
  ObjectWriter& begin_array() { return open(nb::list()); }
  ObjectWriter& end_array() { return close(); }
  ObjectWriter& key(std::string_view name) {
    key_ = from_id(std::string(name));
    return *this;
  }

  ObjectWriter& value(const std::string& text) { return add(from_id(text)); }
  ObjectWriter& value(std::string_view text) { return value(std::string(text)); }
  ObjectWriter& value(const char* text) { return value(std::string(text)); }
  ObjectWriter& value(double number) {
    return std::isfinite(number) ? add(nb::float_(number)) : add(nb::none());
  }
  ObjectWriter& value(bool flag) { return add(nb::bool_(flag)); }
  ObjectWriter& value(std::integral auto number) { return add(nb::int_(number)); }
  ObjectWriter& value(const Id& id) { return add(from_id(id)); }
  template <typename T>
  ObjectWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : add(nb::none());
  }
  ObjectWriter& array(const auto& values) {
    begin_array();
    for (const auto& item : values) value(item);
    return end_array();
  }

  [[nodiscard]] nb::object take() { return std::move(root_); }

 private:
  ObjectWriter& add(const nb::object& item) {
    if (open_.empty()) {
      root_ = item;
    } else if (nb::isinstance<nb::dict>(open_.back())) {
      open_.back()[key_] = item;
    } else {
      nb::borrow<nb::list>(open_.back()).append(item);
    }
    return *this;
  }
  ObjectWriter& open(const nb::object& container) {
    add(container);
    open_.push_back(container);
    return *this;
  }
  ObjectWriter& close() {
    open_.pop_back();
    return *this;
  }

  nb::object root_;
  nb::object key_;
  std::vector<nb::object> open_;
};

}  // namespace boresight::python
