#include "bindings/support.h"

#include <cmath>
#include <cstring>

#include "boresight/core/text.h"

namespace boresight::python {
namespace {

// Calls `action` with a zero of the array's element type. False for a type that C++ lacks.
bool with_element_type(const HostArray& array, auto action) {
  const auto attempt = [&](auto... zeros) {
    return ((array.dtype() == nb::dtype<decltype(zeros)>() && (action(zeros), true)) || ...);
  };
  return attempt(double{}, float{}, int64_t{}, int32_t{}, uint8_t{}, bool{}, int16_t{}, int8_t{},
                 uint16_t{}, uint32_t{}, uint64_t{});
}

template <typename To, typename From>
To convert_element(From value, const char* name) {
  if constexpr (std::is_same_v<To, uint8_t>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (!(std::abs(value) < 0x1p63) || value != static_cast<From>(static_cast<int64_t>(value))) {
      detail::fail("{} holds {}, where a whole number belongs", name, value);
    }
  }
  return static_cast<To>(value);
}

// `count` entries of this axis, with all of the later axes.
template <typename To, typename From>
To* gather_elements(const HostArray& array, size_t axis, size_t count, const From* from, To* to,
                    const char* name) {
  const int64_t stride = array.ndim() == 0 ? 0 : array.stride(axis);
  if (axis + 1 >= array.ndim()) {
    for (size_t i = 0; i < count; ++i, from += stride) *to++ = convert_element<To>(*from, name);
  } else if (axis + 2 == array.ndim()) {
    const auto width = static_cast<int64_t>(array.shape(axis + 1));
    const int64_t step = array.stride(axis + 1);
    for (size_t i = 0; i < count; ++i, from += stride) {
      for (int64_t k = 0; k < width; ++k) *to++ = convert_element<To>(from[k * step], name);
    }
  } else {
    for (size_t i = 0; i < count; ++i, from += stride)
      to = gather_elements(array, axis + 1, array.shape(axis + 1), from, to, name);
  }
  return to;
}

// Calls item() at most `unwrappings` times, because numpy.longdouble's returns itself.
std::optional<Id> unwrapped_id(nb::handle object, int unwrappings) {
  int64_t integer = 0;
  if (PyLong_CheckExact(object.ptr()) && nb::try_cast(object, integer)) return Id(integer);
  if (PyUnicode_Check(object.ptr())) return Id(nb::cast<std::string>(object));
  if (PyLong_Check(object.ptr()))
    return Id::from_number(nb::repr(nb::int_(object.attr("real"))).c_str());
  if (PyFloat_Check(object.ptr()))
    return Id::from_number(detail::str("{}", nb::cast<double>(object)));
  if (unwrappings == 0 || !nb::hasattr(object, "item")) return std::nullopt;
  return unwrapped_id(object.attr("item")(), unwrappings - 1);
}

}  // namespace

// An array of objects may hold a NumPy scalar, which holds the number.
std::optional<Id> to_id(nb::handle object) { return unwrapped_id(object, 2); }

nb::object from_id(const Id& id) {
  if (id.is_integer()) return nb::int_(id.integer());
  const std::string text = id.str();
  if (!id.is_text()) return nb::module_::import_("json").attr("loads")(text);
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

bool view_in_place(nb::handle object, HostArray& array) {
  // A masked array's buffer shows its masked values too.
  static const nb::handle kFilled = PyUnicode_InternFromString("filled");
  if (nb::hasattr(object, kFilled)) return false;
  return nb::try_cast(object, array, false) && array.is_valid() &&
         with_element_type(array, [](auto) {});
}

HostArray host_array(nb::handle object, const char* name) {
  HostArray array;
  if (!view_in_place(object, array) &&
      !view_in_place(nb::module_::import_("boresight._arrays").attr("to_host")(object, name),
                     array)) {
    detail::fail("{} must be an array of real numbers", name);
  }
  return array;
}

template <typename T>
std::vector<T> elements(const HostArray& array, const char* name, size_t first, size_t count) {
  if (count == 0) return {};
  std::vector<T> out(array.ndim() == 0 ? 1 : array.size() / array.shape(0) * count);
  if (out.empty()) return out;
  with_element_type(array, [&](auto zero) {
    const int64_t skipped = first == 0 ? 0 : static_cast<int64_t>(first) * array.stride(0);
    gather_elements(array, 0, count, static_cast<const decltype(zero)*>(array.data()) + skipped,
                    out.data(), name);
  });
  return out;
}
template std::vector<double> elements(const HostArray&, const char*, size_t, size_t);
template std::vector<int64_t> elements(const HostArray&, const char*, size_t, size_t);

template <typename T>
std::vector<T> elements(const HostArray& array, const char* name) {
  return elements<T>(array, name, 0, array.ndim() == 0 ? 1 : array.shape(0));
}
template std::vector<double> elements(const HostArray&, const char*);
template std::vector<float> elements(const HostArray&, const char*);
template std::vector<int64_t> elements(const HostArray&, const char*);
template std::vector<uint8_t> elements(const HostArray&, const char*);

std::string shape_of(const HostArray& array) {
  std::string text;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    text += detail::str("{}{}", axis == 0 ? "" : ", ", array.shape(axis));
  }
  return "[" + text + "]";
}

}  // namespace boresight::python
