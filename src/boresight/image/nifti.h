// The header of a NIfTI-1 or NIfTI-2 file.
#pragma once

#include <string_view>

#include "boresight/image/label_map.h"

namespace boresight::detail {

struct NiftiHeader {
  LabelMap map;  ///< With its shape, spacing and placement, and no runs.
  LabelType type;
  size_t data_offset;
};

/// The size of the header that starts with these four bytes, or 0 if it is not NIfTI's.
[[nodiscard]] size_t nifti_header_size(std::string_view start);

/// `bytes` is as long as nifti_header_size says. The spacing is pixdim, in millimetres. The
/// placement is the sform's, or else the qform's. Throws InvalidInput, naming `name`.
[[nodiscard]] NiftiHeader parse_nifti_header(std::string_view bytes, const std::string& name);

}  // namespace boresight::detail
