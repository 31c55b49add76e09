// NMS, voting and tile merging are in geometry/boxes.h. This name for it keeps working.
#pragma once

#include "boresight/geometry/boxes.h"
#include "boresight/infer/detector.h"
