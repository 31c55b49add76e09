// Similarity is declared with the shapes that it compares.
#pragma once

#include "boresight/metrics/protocol.h"
