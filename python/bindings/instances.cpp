#include "bindings/instances.h"

#include <algorithm>
#include "boresight/core/text.h"
#include "boresight/geometry/quad.h"

namespace boresight::python {
namespace {

using detail::fail;

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// The tolist() of a numpy.longdouble is a numpy.longdouble.
nb::object as_builtins(nb::handle array) {
  const nb::object values = array.attr("tolist")();
  return values.type().is(array.type()) ? nb::float_(values) : values;
}

// N values, as [N] or [N, 1].
template <typename T>
std::vector<T> column_from(const HostArray& array, const char* name) {
  if (array.ndim() > 1 && array.size() != array.shape(0) && array.size() > 0)
    fail("{} has the shape {}; it must be [N]", name, shape_of(array));
  return elements<T>(array, name);
}

template <typename T>
std::vector<T> column_from(nb::handle object, const char* name) {
  return is_given(object) ? column_from<T>(host_array(object, name), name) : std::vector<T>();
}

std::vector<double> boxes_from(nb::handle object, const char* name) {
  if (!is_given(object)) return {};
  const HostArray array = host_array(object, name);
  if (array.ndim() == 0 ||
      (array.size() > 0 && (array.ndim() > 2 || array.shape(array.ndim() - 1) != 4))) {
    fail("{} has the shape {}; it must be [N, 4]", name, shape_of(array));
  }
  return elements<double>(array, name);
}

// Always as corners, so that a wrong number of rows cannot pass for the other form.
std::vector<double> rotated_boxes_from(nb::handle object) {
  if (!is_given(object)) return {};
  const HostArray array = host_array(object, "rotated_boxes");
  std::vector<double> values = elements<double>(array, "rotated_boxes");
  const bool points = array.ndim() == 3 && array.shape(1) == 4 && array.shape(2) == 2;
  const size_t width = array.ndim() == 2 ? array.shape(1) : 0;
  if (values.empty() || points || width == detail::kQuadNumbers) return values;
  if (width != 5)
    fail("rotated_boxes has the shape {}; it must be [N, 4, 2], [N, 8] or [N, 5]", shape_of(array));
  std::vector<double> corners;
  for (const double* v = values.data(); v != values.data() + values.size(); v += width) {
    const detail::Quad quad = detail::quad_of({v[0], v[1], v[2], v[3], v[4]});
    corners.insert(corners.end(), quad.begin(), quad.end());
  }
  return corners;
}

std::vector<double> keypoints_from(nb::handle object) {
  if (!is_given(object)) return {};
  const HostArray array = host_array(object, "keypoints");
  std::vector<double> values = elements<double>(array, "keypoints");
  if (values.empty() || array.ndim() == 2 || (array.ndim() == 3 && array.shape(2) == 3))
    return values;
  if (array.ndim() != 3 || array.shape(2) != 2) {
    fail("keypoints has the shape {}; it must be [N, K, 3], [N, K, 2] or [N, 3K]", shape_of(array));
  }
  std::vector<double> visible;
  for (size_t i = 0; i < values.size(); i += 2)
    visible.insert(visible.end(), {values[i], values[i + 1], 1});
  return visible;
}

// Whether these are not rings, but the rows of a mask from tolist().
bool holds_pixels(const PolygonMask& rings) {
  const auto is_row = [&](const std::vector<double>& row) {
    return row.size() == rings[0].size() &&
           std::ranges::all_of(row, [](double v) { return v == 0 || v == 1; });
  };
  return rings.size() > 1 && rings[0].size() > 1 && std::ranges::all_of(rings, is_row);
}

Setting to_setting(const std::string& name, nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  if (PyUnicode_Check(value.ptr()) || nb::hasattr(value, "__fspath__"))
    return nb::cast<std::filesystem::path>(value).native();
  if (PyDict_Check(value.ptr())) {
    std::vector<AreaRange> ranges;
    for (const auto [label, ends] : nb::borrow<nb::dict>(value)) {
      const std::vector<double> both = column_from<double>(ends, name.c_str());
      if (both.size() != 2) fail("{} must map each name to (low, high)", name);
      ranges.push_back({nb::str(label).c_str(), both[0], both[1]});
    }
    return ranges;
  }
  if (nb::hasattr(value, "tolist")) return to_setting(name, as_builtins(value));
  if (name == "names" && nb::hasattr(value, "__iter__")) {
    std::vector<std::string> names;
    for (const Id& id : to_ids(nb::list(value), "names")) {
      if (names.emplace_back(id.str()).find(',') != std::string::npos)
        fail("`names` has {}, with a comma; give such names in a file", detail::show(id));
    }
    return detail::joined(names, ",");
  }
  // An id holds any finite number exactly, and the setting's kind decides what it becomes.
  if (nb::hasattr(value, "__iter__")) return to_ids(nb::list(value), name.c_str());
  return to_ids(value, name.c_str());
}

}  // namespace

OwnedIds::OwnedIds(nb::handle object, const char* name) {
  if (!is_given(object)) return;
  const auto add = [&](nb::handle item) {
    std::optional<Id> id = to_id(item);
    if (!id)
      fail("{} holds {}, where a number or a string belongs", name,
           detail::quote(nb::repr(item).c_str()));
    ids_.push_back(std::move(*id));
  };
  HostArray array;
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || PyUnicode_Check(object.ptr())) {
    add(object);
  } else if (is_list(object) || PyDictKeys_Check(object.ptr()) ||
             PyDictValues_Check(object.ptr())) {
    for (const nb::handle item : object) add(item);
  } else if (const bool numeric =
                 view_in_place(object, array) && array.dtype() != nb::dtype<uint64_t>();
             !numeric && nb::hasattr(object, "tolist")) {
    *this = OwnedIds(as_builtins(object), name);
  } else {
    integers_ = column_from<int64_t>(numeric ? array : host_array(object, name), name);
  }
}

std::vector<Id> to_ids(nb::handle object, const char* name) {
  const OwnedIds owned(object, name);
  std::vector<Id> ids(owned.view().size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = owned.view()[i];
  return ids;
}

OwnedInstances::OwnedInstances(const RowArguments& given)
    : boxes_xyxy_(boxes_from(given.boxes_xyxy, "boxes_xyxy")),
      boxes_xywh_(boxes_from(given.boxes_xywh, "boxes_xywh")),
      scores_(column_from<double>(given.scores, "scores")),
      keypoints_(keypoints_from(given.keypoints)),
      areas_(column_from<double>(given.areas, "areas")),
      category_ids_(given.category_ids, "category_ids"),
      crowd_(column_from<uint8_t>(given.crowd, "crowd")),
      ignore_(column_from<uint8_t>(given.ignore, "ignore")),
      track_ids_(column_from<int64_t>(given.track_ids, "track_ids")),
      difficulty_(column_from<int64_t>(given.difficulty, "difficulty")),
      rotated_boxes_(rotated_boxes_from(given.rotated_boxes)) {
  if (is_given(given.masks)) add_masks(given.masks);
}

void OwnedInstances::add_masks(nb::handle masks) {
  const auto dense = [&](nb::handle pixels) {
    const HostArray array = host_array(pixels, "masks");
    if (array.itemsize() == 1) return add_dense_masks(array);
    add_dense_masks(
        host_array(nb::module_::import_("boresight._arrays").attr("to_binary")(pixels), "masks"));
  };
  if (PyDict_Check(masks.ptr())) return add_rle(masks);
  if (!is_list(masks)) return dense(masks);
  for (const nb::handle mask : masks) {
    if (PyDict_Check(mask.ptr())) {
      add_rle(mask);
    } else if (is_list(mask)) {
      PolygonMask rings;
      for (const nb::handle ring : mask)
        rings.push_back(elements<double>(host_array(ring, "a polygon"), "a polygon"));
      if (holds_pixels(rings)) {
        dense(mask);
      } else {
        masks_.emplace_back(std::move(rings));
      }
    } else {
      dense(mask);
    }
  }
}

void OwnedInstances::add_dense_masks(const HostArray& array) {
  const size_t axes = array.ndim();
  if (axes > 0 && array.shape(0) == 0) return;
  if (axes < 2 || axes > 4 || (axes == 4 && array.shape(1) != 1)) {
    fail("masks has the shape {}; it must be [N, H, W] or [N, 1, H, W]", shape_of(array));
  }
  const auto side = [&](size_t axis) {
    return static_cast<uint32_t>(std::min<size_t>(array.shape(axis), UINT32_MAX));
  };
  for (int64_t i = 0; i < (axes == 2 ? 1 : static_cast<int64_t>(array.shape(0))); ++i) {
    masks_.emplace_back(PixelMask{static_cast<const uint8_t*>(array.data()) + i * array.stride(0),
                                  side(axes - 2), side(axes - 1), array.stride(axes - 2),
                                  array.stride(axes - 1)});
  }
  arrays_.push_back(array);
}

void OwnedInstances::add_rle(nb::handle rle) {
  static const nb::handle kSize = PyUnicode_InternFromString("size");
  static const nb::handle kCounts = PyUnicode_InternFromString("counts");
  const nb::handle size = PyDict_GetItem(rle.ptr(), kSize.ptr());
  const nb::handle counts = PyDict_GetItem(rle.ptr(), kCounts.ptr());
  const std::vector<Id> sides = to_ids(size, "a mask's size");
  if (!counts.is_valid() || sides.size() != 2 || !sides[0].is_integer() || !sides[1].is_integer()) {
    fail("mask {} needs \"counts\", and \"size\" as [height, width]", masks_.size() + 1);
  }
  RleMask mask{sides[0].integer(), sides[1].integer()};
  if (PyBytes_Check(counts.ptr())) {
    mask.text = {PyBytes_AsString(counts.ptr()), static_cast<size_t>(PyBytes_Size(counts.ptr()))};
  } else if (!nb::try_cast(counts, mask.text)) {
    mask.counts = column_from<int64_t>(counts, "a mask's counts");
  }
  texts_.push_back(nb::borrow(counts));
  masks_.emplace_back(std::move(mask));
}

std::vector<double> joints_from(nb::handle object, size_t poses) {
  const HostArray array = host_array(object, "joints");
  const size_t axes = array.ndim();
  if (poses == 0 && array.size() == 0) return {};
  if ((axes != 2 && axes != 3) || (axes == 3 ? array.shape(0) : 1) != poses ||
      array.shape(axes - 1) < 3 || array.size() == 0) {
    fail("joints has the shape {} for {}; it must be [{}, J, 3]", shape_of(array),
         detail::counted(poses, "id"), poses);
  }
  const std::vector<double> values = elements<double>(array, "joints");
  std::vector<double> points;
  for (size_t i = 0; i < values.size(); i += array.shape(axes - 1))
    points.insert(points.end(), {values[i], values[i + 1], values[i + 2]});
  return points;
}

Settings to_settings(const nb::dict& keywords) {
  Settings settings;
  for (const auto [key, value] : keywords) {
    const auto name = nb::cast<std::string>(key);
    if (!value.is_none()) settings.emplace(name, to_setting(name, value));
  }
  return settings;
}

Missing to_missing(const std::string& name) {
  const std::vector<std::string> names = {"warn", "empty", "skip", "error"};
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    detail::fail("missing must be one of {}, not {}", detail::joined(names), detail::quote(name));
  return static_cast<Missing>(found - names.begin());
}

}  // namespace boresight::python
