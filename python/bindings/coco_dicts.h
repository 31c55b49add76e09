// Reading the dicts that users of pycocotools hold.
#pragma once

#include "bindings/support.h"
#include "boresight/compat/coco_file.h"

namespace boresight::python {

/// A key that is looked up many times. It lives as long as the interpreter.
[[nodiscard]] inline nb::handle dict_key(const char* name) {
  return PyUnicode_InternFromString(name);
}

/// Like `float(value)`.
[[nodiscard]] double float_of(nb::handle value);
/// The characters of a bytes or a str. Empty for anything else.
[[nodiscard]] std::optional<std::string_view> characters_of(nb::handle value);

struct DictSelection {
  detail::Side side;
  detail::IouType type;
  nb::handle image_ids;
  nb::handle categories;  ///< A set of those to keep, or None for all.
};

/// The annotations that `coco`'s indexes give for these images. Throws InvalidInput, or Python's
/// own error, for any that the engine cannot take as they are.
[[nodiscard]] detail::CocoRows rows_from_dicts(nb::handle coco, const DictSelection& selection);

}  // namespace boresight::python
