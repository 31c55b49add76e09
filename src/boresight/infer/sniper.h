// SNIPER's chips are in geometry/sniper.h. This name for it keeps working.
#pragma once

#include "boresight/geometry/sniper.h"
#include "boresight/infer/detector.h"
