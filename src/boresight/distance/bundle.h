// One axis of the distance transform, for many short lines at once.
#pragma once

#include <cstddef>
#include <vector>

namespace boresight::detail {

inline constexpr size_t kBundleLines = 16;

/// Up to this length relax_bundle is the one to use. Its worst case is quadratic, but it has none
/// of the unpredictable branches that take most of Envelope's time.
inline constexpr size_t kLongestBundle = 1024;

/// Envelope::relax on each column of `lines`, which is [length, kBundleLines]. Zeros stay zero.
void relax_bundle(float* lines, size_t length, float spacing, std::vector<float>& scratch);

}  // namespace boresight::detail
