// Lets a reader go on past bad input, for a caller that wants to hear of all of it.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "boresight/core/error.h"

namespace boresight::detail {

/// Thread-safe. The order of the entries depends on the threads, so sort them to show them.
struct Problems {
  enum Kind { kBadLabel, kUnreadablePicture, kSameName };
  struct Entry {
    Kind kind;
    std::string message;  ///< As the error would have been.
  };

  std::vector<Entry> entries;
  std::mutex mutex;
};

/// Calls `action`. Its Error is thrown on if `problems` is null; otherwise it is added to them,
/// and the result is false.
bool attempt(Problems* problems, Problems::Kind kind, const auto& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (problems == nullptr) throw;
    const std::scoped_lock lock(problems->mutex);
    problems->entries.push_back({kind, error.what()});
    return false;
  }
}

}  // namespace boresight::detail
