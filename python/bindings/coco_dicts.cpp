#include "bindings/coco_dicts.h"

#include <cmath>

#include "bindings/instances.h"
#include "boresight/core/text.h"
#include "boresight/geometry/keypoints.h"

namespace boresight::python {
namespace {

class AnnotationDicts {
 public:
  AnnotationDicts(nb::handle coco, const DictSelection& selection)
      : selection_(selection),
        truth_(selection.side == detail::Side::kTruth),
        by_id_(coco.attr("anns")),
        by_image_(coco.attr("imgToAnns")),
        images_(coco.attr("imgs")),
        table_{.source = truth_ ? "ground truth" : "detections", .row_noun = "annotation"} {}

  detail::CocoRows read() && {
    for (const nb::handle image_id : selection_.image_ids) {
      const uint32_t image = table_.intern_image(id_of(image_id));
      if (truth_ || selection_.type == detail::IouType::kMask)
        read_image(field(images_, image_id), table_.images[image]);
      const nb::object annotations = field(by_image_, image_id);
      if (annotations.is_none()) continue;
      for (const nb::handle annotation : annotations) read_annotation(annotation, image);
    }
    return {std::move(table_), exact_};
  }

 private:
  static void require(bool regular) {
    if (!regular) detail::fail("the engine cannot take this annotation as it is");
  }

  // None if absent.
  static nb::object field(nb::handle record, nb::handle key) {
    require(PyDict_Check(record.ptr()));
    PyObject* const value = PyDict_GetItemWithError(record.ptr(), key.ptr());
    if (value == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
    return value == nullptr ? nb::none() : nb::borrow(value);
  }

  // A tensor is no id: as a key it equals only itself.
  static Id id_of(nb::handle value) {
    const bool plain = PyLong_Check(value.ptr()) || PyUnicode_Check(value.ptr());
    require(plain || !nb::hasattr(value, "__len__"));
    std::optional<Id> id = to_id(value);
    require(id.has_value());
    return std::move(*id);
  }

  static double finite(nb::handle value) {
    require(!value.is_none() && !characters_of(value));
    const double number = float_of(value);
    require(std::isfinite(number));
    return number;
  }

  // Arrays of float32 would make pycocotools round otherwise, where it computes in their type.
  void append_numbers(nb::handle values, bool doubles_only = false) {
    for (const nb::handle value : values) {
      require(!doubles_only || PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()));
      numbers_.push_back(finite(value));
    }
  }

  void read_image(nb::handle record, detail::ImageInfo& info) const {
    if (record.is_none()) return;
    const auto side = [&](nb::handle key) {
      const nb::object value = field(record, key);
      return static_cast<uint32_t>(value.is_none() ? 0 : std::clamp(finite(value), 0.0, 4e9));
    };
    info = {true, side(keys().width), side(keys().height)};
    info.absent_categories = to_ids(field(record, keys().absent), "neg_category_ids");
    info.partial_categories = to_ids(field(record, keys().partial), "not_exhaustive_category_ids");
  }

  void read_annotation(nb::handle record, uint32_t image) {
    const nb::object category = field(record, keys().category);
    if (!selection_.categories.is_none() &&
        !nb::borrow<nb::set>(selection_.categories).contains(category))
      return;
    const nb::object id = field(record, keys().id);
    exact_ = exact_ && field(by_id_, id).is(record) && !characters_of(id) &&
             (truth_ ? finite(id) != 0 : finite(id) > 0) &&
             id_of(field(record, keys().image)) == table_.image_ids[image];

    numbers_.clear();
    if (const nb::object box = field(record, keys().box); !box.is_none()) append_numbers(box);
    const bool boxed = numbers_.size() == 4;
    require(boxed || selection_.type != detail::IouType::kBox);
    numbers_.resize(4);
    table_.add_row(image, table_.intern_category(id_of(category)),
                   {numbers_[0], numbers_[1], numbers_[2], numbers_[3]},
                   boxed ? 0 : detail::kNoBox);
    table_.area.push_back(finite(field(record, keys().area)));
    numbers_.clear();
    if (selection_.type == detail::IouType::kMask) read_mask(field(record, keys().mask));
    if (selection_.type == detail::IouType::kPose) {
      append_numbers(field(record, keys().pose), true);
      table_.keypoints.emplace_back(table_.arena.copy<double>(numbers_));
    }
    if (truth_) return read_flags(record);
    table_.score.push_back(finite(field(record, keys().score)));
  }

  void read_flags(nb::handle record) {
    uint8_t& flags = table_.flags.back();
    if (const nb::object crowd = field(record, keys().crowd); !crowd.is_none()) {
      require(finite(crowd) == 0 || finite(crowd) == 1);
      if (finite(crowd) == 1) flags |= detail::kCrowd;
    }
    const nb::object visible = field(record, keys().visible);
    const bool unlabelled = visible.is_none() ? selection_.type == detail::IouType::kPose &&
                                                    !detail::any_visible(numbers_)
                                              : finite(visible) == 0;
    // An earlier evaluation of keypoints has written `ignore` into the unlabelled ones.
    if (unlabelled) {
      flags |= detail::kNoKeypoints;
    } else if (nb::bool_(field(record, keys().ignore))) {
      flags |= detail::kIgnore;
    }
  }

  void read_mask(nb::handle mask) {
    if (PyList_Check(mask.ptr())) {
      for (const nb::handle ring : mask) {
        numbers_.push_back(static_cast<double>(nb::len(ring)));
        const size_t start = numbers_.size();
        append_numbers(ring);
        require(static_cast<double>(numbers_.size() - start) == numbers_[start - 1]);
      }
      require(!numbers_.empty());
      return table_.mask.push_back(detail::MaskCodec::store_polygons(numbers_, table_.arena));
    }
    const nb::object size = field(mask, keys().size);
    const nb::object counts = field(mask, keys().counts);
    const double height = finite(size[0]);
    const double width = finite(size[1]);
    const std::optional<std::string_view> text = characters_of(counts);
    if (!text) append_numbers(counts);
    table_.mask.push_back(text ? codec_.store_text(*text, height, width, table_.arena)
                               : codec_.store_counts(numbers_, height, width, table_.arena));
  }

  struct Keys {
    nb::handle id = dict_key("id"), image = dict_key("image_id"),
               category = dict_key("category_id"), box = dict_key("bbox"), area = dict_key("area"),
               score = dict_key("score"), crowd = dict_key("iscrowd"), ignore = dict_key("ignore"),
               mask = dict_key("segmentation"), size = dict_key("size"),
               counts = dict_key("counts"), pose = dict_key("keypoints"),
               visible = dict_key("num_keypoints"), width = dict_key("width"),
               height = dict_key("height"), absent = dict_key("neg_category_ids"),
               partial = dict_key("not_exhaustive_category_ids");
  };
  static const Keys& keys() {
    static const Keys all;
    return all;
  }

  const DictSelection& selection_;
  bool truth_;
  nb::object by_id_, by_image_, images_;
  detail::Table table_;
  bool exact_ = true;
  detail::MaskCodec codec_;
  std::vector<double> numbers_;
};

}  // namespace

double float_of(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  return static_cast<double>(nb::float_(value));
}

std::optional<std::string_view> characters_of(nb::handle value) {
  if (PyBytes_Check(value.ptr()))
    return std::string_view(PyBytes_AsString(value.ptr()), PyBytes_Size(value.ptr()));
  if (PyUnicode_Check(value.ptr())) return nb::cast<std::string_view>(value);
  return std::nullopt;
}

detail::CocoRows rows_from_dicts(nb::handle coco, const DictSelection& selection) {
  return AnnotationDicts(coco, selection).read();
}

}  // namespace boresight::python
