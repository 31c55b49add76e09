// The former path of core/settings.h, kept for the programs that include it.
#pragma once

#include "boresight/core/settings.h"
