// The safetensors format: a 64-bit length, a JSON header, then the tensors' bytes end to end.
#pragma once

#include <span>

#include "boresight/checkpoint/checkpoint.h"

namespace boresight::detail {

/// Orders `tensors` so that each is aligned in the file, and returns all that goes before their
/// bytes. Throws InvalidInput for an unknown dtype, a repeated name or a wrong byte count.
[[nodiscard]] std::string safetensors_header(std::vector<SavedTensor>& tensors,
                                             const std::string& source);

/// Views into `file`, in the order of their bytes.
[[nodiscard]] std::vector<SavedTensor> parse_safetensors(std::string_view file,
                                                         const std::string& source);

enum class Finiteness { kFinite, kInfinite, kNan };

/// The worst that a tensor of 16-, 32- or 64-bit floats holds. Any other is kFinite.
[[nodiscard]] Finiteness finiteness(const SavedTensor& tensor);

}  // namespace boresight::detail
