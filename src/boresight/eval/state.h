// An evaluator's saved state. docs/formats.md describes the bytes.
#pragma once

#include "boresight/eval/tally.h"
#include "boresight/metrics/truth.h"

namespace boresight::detail {

/// What two evaluators must share to be merged.
struct StateHeader {
  Settings settings;  ///< Checked, with the protocol's name and without paths.
  uint64_t fingerprint = 0;
  Catalog catalog;
  uint32_t state_version = 1;  ///< The protocol's, today.
};

struct State {
  std::string source;  ///< For messages.
  StateHeader header;
  Tally tally;
  /// By slot: the matches with no detections of each image that the tally lacks.
  std::map<uint32_t, ImageMatches> blanks;
};

/// A digest of all that scores depend on. It does not depend on the order of images.
[[nodiscard]] uint64_t fingerprint_of(const Truth& truth);

[[nodiscard]] std::string write_state(const StateHeader& header, const Tally& tally,
                                      const std::map<uint32_t, ImageMatches>& blanks);

/// Any earlier version's bytes, with each image's state in today's type. Throws InvalidInput,
/// naming `source`, for other bytes, damaged ones, or a later version's.
[[nodiscard]] State read_state(std::string_view bytes, const std::string& source);

}  // namespace boresight::detail
