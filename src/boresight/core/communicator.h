// How the processes of one job exchange bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace boresight {

/// This class is a job of one process. Derive from it to use MPI or another transport.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }

  /// Every rank's bytes, in rank order. All ranks call it equally often. Lengths may differ.
  /// Throws, naming the rank, if one has failed.
  virtual std::vector<std::string> all_gather(std::string_view bytes) {
    return {std::string(bytes)};
  }
};

}  // namespace boresight
