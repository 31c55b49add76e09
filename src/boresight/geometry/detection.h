// A scored box, as NMS, voting and tile merging take it.
#pragma once

#include <array>

namespace boresight {

struct Detection {
  std::array<float, 4> xyxy{};  ///< In the image's own pixels.
  float score = 0;
  int label = 0;  ///< The class's index in the model, from 0.

  bool operator==(const Detection&) const = default;
};

}  // namespace boresight
