// What is known of a video before any frame is read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "boresight/core/image_size.h"

namespace boresight::detail {

struct VideoFacts {
  std::filesystem::path path;  ///< As it was given.
  ImageSize size;              ///< After its rotation.
  double pixel_aspect = 1;     ///< A pixel's width over its height, likewise.
  std::vector<double> times;   ///< Of each frame, in seconds.
  double frame_rate = 0;
  std::vector<std::string> notes;
};

}  // namespace boresight::detail
