// Which moment of an AVA film each frame of a video file or a folder shows.
//
// AVA annotates seconds of the whole film. The usual scripts cut out the 901 seconds from second
// 900, and extract 30 frames a second. Our frame numbers count those frames, whatever is on disk.
#pragma once

#include "boresight/loader/clip_files.h"

namespace boresight::detail {

inline constexpr int kAvaFirstSecond = 900;
inline constexpr int kAvaFramesPerSecond = 30;

/// Sets the clock of a video file, which is the cut or the whole film. `last_key` is the highest
/// frame number that is annotated.
[[nodiscard]] VideoFit fit_ava_file(ClipVideo& video, const VideoFacts& facts, int last_key,
                                    const ClipOptions& options);

/// Likewise for a folder, whose frame rate can only be checked by its number of pictures.
[[nodiscard]] VideoFit fit_ava_folder(ClipVideo& video, const ClipOptions& options);

}  // namespace boresight::detail
