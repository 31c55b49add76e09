// Include first in every *_simd.cpp: the instruction sets that its kernels are compiled for.
// On x86-64 they are SSE2, AVX2 and AVX-512 as of Ice Lake and Zen 4; on Arm, NEON.
#pragma once

#include <hwy/detect_compiler_arch.h>

#if HWY_ARCH_X86
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#elif HWY_ARCH_ARM
#define HWY_DISABLED_TARGETS (HWY_ALL_SVE | HWY_NEON_BF16)
#endif
