// Which predicted label map belongs to which true one.
#pragma once

#include "boresight/formats/map_files.h"

namespace boresight::detail {

/// For each true file, the prediction with its id, or else the only one with its name. Or null.
[[nodiscard]] std::vector<const MapFile*> predictions_for(const MapFiles& truth,
                                                          const MapFiles& found);

}  // namespace boresight::detail
