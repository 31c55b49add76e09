// What every binding needs: converting ids and arrays.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/gil.h"
#include "boresight/core/id.h"

namespace boresight::python {

namespace nb = nanobind;
using namespace nb::literals;

/// From an int, a float, a str, or an array of one element. Empty for anything else.
[[nodiscard]] std::optional<Id> to_id(nb::handle object);
[[nodiscard]] nb::object from_id(const Id& id);

using HostArray = nb::ndarray<nb::ro, nb::device::cpu>;

/// A view of a NumPy array, a tensor, any DLPack object or nested lists, with any strides. It
/// copies only what is on another device or of an unusual type. `name` is for errors.
[[nodiscard]] HostArray host_array(nb::handle object, const char* name);

/// The same, if it takes no copy. Otherwise false.
[[nodiscard]] bool view_in_place(nb::handle object, HostArray& array);

/// The elements in row-major order. T is double, float, int64_t or uint8_t (which gives 0 or 1).
/// Throws InvalidInput if T is int64_t and an element is not a whole number.
template <typename T>
[[nodiscard]] std::vector<T> elements(const HostArray& array, const char* name);

/// Those of `count` entries of the first axis.
template <typename T>
[[nodiscard]] std::vector<T> elements(const HostArray& array, const char* name, size_t first,
                                      size_t count);

/// "[3, 4]".
[[nodiscard]] std::string shape_of(const HostArray& array);

/// A NumPy array that owns `values`.
template <typename Vector>
[[nodiscard]] auto to_numpy(Vector values, const std::vector<size_t>& shape) {
  auto* owned = new Vector(std::move(values));
  const nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<Vector*>(p); });
  return nb::ndarray<nb::numpy, typename Vector::value_type>(owned->data(), shape.size(),
                                                             shape.data(), owner);
}

}  // namespace boresight::python

template <>
struct nanobind::detail::type_caster<boresight::Id> {
  NB_TYPE_CASTER(boresight::Id, const_name("int | str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      std::optional<boresight::Id> id = boresight::python::to_id(source);
      if (id) value = std::move(*id);
      return id.has_value();
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(const boresight::Id& id, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return boresight::python::from_id(id).release();
  }
};
