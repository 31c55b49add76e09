// The Evaluator that matches a clip dataset. Its code is in the module eval, which uses this one.
#pragma once

#include "boresight/eval/evaluator.h"
#include "boresight/loader/clips.h"

namespace boresight {

/// Scores detections on `clips`' key frames, by their frame ids, with classes counted from 1.
/// Boxes are in the frame's pixels or, for AVA, fractions of it.
///
/// The "protocol" setting is "frames" (the default), "frames-act" or "tubes"; for AVA it is
/// "ava-slowfast" (the default) or "ava". Throws InvalidInput for one that the dataset cannot
/// serve.
[[nodiscard]] Evaluator evaluator_for(const ClipDataset& clips, Settings settings = {},
                                      int threads = 0);

}  // namespace boresight
