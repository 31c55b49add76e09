#include "bindings/rows.h"

#include <algorithm>
#include <cmath>

#include "bindings/array_view.h"
#include "boresight/core/text.h"
#include "boresight/labels/shared_table.h"

namespace boresight::python {
namespace {

using detail::SharedTable;
using detail::Table;
using AnyValue = nb::typed<nb::object, nb::any>;

const Table& table_of(const SidedRows& self) { return *SharedTable::behind(self.rows).first; }

template <typename T>
nb::object as_column(std::vector<T> values) {
  const size_t size = values.size();
  return nb::cast(to_numpy(std::move(values), {size}));
}

nb::object as_flags(std::vector<uint8_t> flags) {
  return as_column(std::move(flags)).attr("view")("bool");
}

// An entry of `values` for each row, by its image or its category: integers if all are, and
// otherwise objects, with None for the empty text.
nb::object looked_up(const SidedRows& self, const detail::Column<uint32_t>& keys,
                     const std::function<Id(uint32_t)>& value) {
  const std::span<const uint32_t> rows = SharedTable::behind(self.rows).second;
  std::vector<int64_t> integers;
  for (const uint32_t row : rows) {
    const Id id = value(keys[row]);
    if (!id.is_integer()) break;
    integers.push_back(id.integer());
  }
  if (integers.size() == rows.size()) return as_column(std::move(integers));
  nb::list objects;
  for (const uint32_t row : rows) {
    const Id id = value(keys[row]);
    objects.append(id == detail::kClassless ? nb::none() : from_id(id));
  }
  return nb::module_::import_("numpy").attr("array")(objects, "object");
}

nb::object image_ids_of(const SidedRows& self) {
  const Table& table = table_of(self);
  return looked_up(self, table.image, [&](uint32_t image) { return table.image_ids[image]; });
}

nb::object category_ids_of(const SidedRows& self) {
  const Table& table = table_of(self);
  return looked_up(self, table.category, [&](uint32_t index) { return table.category_ids[index]; });
}

nb::list category_names_of(const SidedRows& self) {
  const auto [table, rows] = SharedTable::behind(self.rows);
  nb::list names;
  for (const uint32_t row : rows)
    names.append(from_id(table->categories[table->category[row]].name));
  return names;
}

// As in COCO's files, which is also how `add` takes them.
nb::object masks_of(const SidedRows& self) {
  if (table_of(self).mask.empty()) return nb::none();
  nb::list masks;
  for (const Mask& mask : self.rows.masks()) {
    const auto* const rle = std::get_if<RleMask>(&mask);
    if (rle == nullptr) {
      const auto& rings = std::get<PolygonMask>(mask);
      masks.append(rings.empty() ? nb::none() : nb::cast(rings));
      continue;
    }
    nb::dict record;
    record["size"] = std::vector{rle->height, rle->width};
    record["counts"] = rle->counts.empty() ? std::string(rle->text)
                                           : detail::encode_rle_text(std::vector<uint32_t>(
                                                 rle->counts.begin(), rle->counts.end()));
    masks.append(record);
  }
  return masks;
}

nb::object mask_pixels_of(const SidedRows& self) {
  std::vector<uint8_t> all;
  std::array<uint32_t, 2> size = {};
  for (size_t row = 0; row < self.rows.size(); ++row) {
    std::array<uint32_t, 2> own = {};
    const std::vector<uint8_t> pixels = self.rows.mask_pixels(row, own[0], own[1]);
    if (row > 0 && own != size) detail::fail("the masks differ in size; ask one image at a time");
    size = own;
    all.insert(all.end(), pixels.begin(), pixels.end());
  }
  return nb::cast(to_numpy(std::move(all), {self.rows.size(), size[0], size[1]}))
      .attr("view")("bool");
}

nb::object track_ids_of(const SidedRows& self) {
  return table_of(self).track.empty() ? nb::none() : as_column(self.rows.track_ids());
}

nb::object viewed(const Array& array) { return nb::cast(array_view(array)); }

}  // namespace

Columns columns_of(const SidedRows& self) {
  const Table& table = table_of(self);
  const Rows& rows = self.rows;
  nb::dict columns;
  columns["image_id"] = image_ids_of(self);
  columns["category_id"] = category_ids_of(self);
  if (!self.is_truth) columns["score"] = viewed(rows.scores());
  const nb::object sides = viewed(rows.boxes_xywh()).attr("T");
  for (int i = 0; i < 4; ++i) columns[std::array{"x", "y", "w", "h"}[i]] = sides[nb::int_(i)];
  if (self.is_truth) {
    columns["area"] = viewed(rows.areas());
    columns["crowd"] = as_flags(rows.crowd());
    columns["ignore"] = as_flags(rows.ignore());
  }
  if (!table.too_hard.empty()) columns["difficulty"] = as_column(rows.difficulty());
  if (!table.track.empty()) columns["track_id"] = track_ids_of(self);
  if (std::ranges::any_of(table.images, [](const auto& image) { return !image.video.empty(); })) {
    columns["video"] =
        looked_up(self, table.image, [&](uint32_t i) { return table.images[i].video; });
    columns["frame"] = looked_up(self, table.image, [&](uint32_t i) {
      return Id::from_number(detail::str("{}", table.images[i].frame));
    });
  }
  if (std::ranges::any_of(table.images, [](const auto& image) { return image.time.has_value(); })) {
    std::vector<double> times;
    for (const uint32_t row : SharedTable::behind(self.rows).second)
      times.push_back(table.images[table.image[row]].time.value_or(std::nan("")));
    columns["time"] = as_column(std::move(times));
  }
  if (!table.mask.empty()) columns["mask"] = masks_of(self);
  if (!table.keypoints.empty()) columns["keypoints"] = nb::list(viewed(rows.keypoints()));
  if (!table.quad.empty()) columns["rotated_box"] = nb::list(viewed(rows.rotated_boxes()));
  return nb::borrow<Columns>(columns);
}

void bind_rows(nb::module_& module) {
  nb::class_<SidedRows> bound(
      module, "Rows",
      "Objects or detections as read-only columns, with a value for each. A column that the\n"
      "annotations lack is None. Later additions do not show.");
  const auto column = [&](const char* name, nb::object (*get)(const SidedRows&), const char* help) {
    bound.def_prop_ro(
        name, [get](const SidedRows& self) { return nb::borrow<AnyValue>(get(self)); }, help);
  };
  using Self = const SidedRows&;
  column("image_ids", image_ids_of, "[N]");
  column("category_ids", category_ids_of, "[N]");
  column("boxes_xyxy", [](Self self) { return viewed(self.rows.boxes_xyxy()); }, "[N, 4]");
  column("boxes_xywh", [](Self self) { return viewed(self.rows.boxes_xywh()); }, "[N, 4]");
  column(
      "scores", [](Self self) { return viewed(self.is_truth ? Array() : self.rows.scores()); },
      "[N]");
  column(
      "areas", [](Self self) { return viewed(self.rows.areas()); },
      "As given; or else the masks'; or else the boxes'.");
  column("masks", masks_of,
         "A list of COCO RLE dicts or polygon lists, with None for a row without one.");
  column("keypoints", [](Self self) { return viewed(self.rows.keypoints()); }, "[N, K, 3]");
  column(
      "rotated_boxes", [](Self self) { return viewed(self.rows.rotated_boxes()); },
      "[N, 4, 2]: the corners.");
  column("track_ids", track_ids_of, "[N], with -1 for no track.");
  column("crowd", [](Self self) { return as_flags(self.rows.crowd()); }, "[N] booleans.");
  column("ignore", [](Self self) { return as_flags(self.rows.ignore()); }, "[N] booleans.");
  bound.def_prop_ro("category_names", category_names_of, "Each is empty where it is unknown.")
      .def(
          "mask_pixels", [](Self self) { return nb::borrow<AnyValue>(mask_pixels_of(self)); },
          "The masks of one image as [N, H, W] booleans.")
      .def("columns", columns_of, "A dict of columns that pandas.DataFrame takes.")
      .def("__len__", [](Self self) { return self.rows.size(); })
      .def("__repr__", [](Self self) { return detail::str("<Rows: {}>", self.rows.size()); });
}

}  // namespace boresight::python
