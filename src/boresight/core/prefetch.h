// Loading values into the cache ahead of their use.
#pragma once

#include <cstddef>
#include <span>

namespace boresight::detail {

/// Starts to load the first few kilobytes.
template <typename T>
void prefetch_values(std::span<const T> values) {
  const std::span bytes = std::as_bytes(values);
  for (size_t at = 0; at < bytes.size() && at < 4096; at += 64)
    __builtin_prefetch(&bytes[at], 0, 2);
}

}  // namespace boresight::detail
