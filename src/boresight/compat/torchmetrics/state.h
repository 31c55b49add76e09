// The metric's state as bytes, which torchmetrics copies, saves and gathers as tensors.
//
// Each `update` gives a chunk, and chunks that are joined end to end are a state too. A chunk is a
// version, a body and the body's checksum. A body of matches holds a digest of the options, the
// labels that were seen, and a record for each image. For each pass a record has the detections and
// objects of an ImageMatches, with labels in place of category slots; and then, for the extended
// summary, a matrix of IoUs for each label that has both detections and objects.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "boresight/compat/torchmetrics/options.h"
#include "boresight/core/bytes.h"

namespace boresight::detail::torchmetrics {

inline constexpr const char* kStateName = "the metric";

[[nodiscard]] std::string chunk_of(std::string_view body);
/// Calls `read` with each chunk's body. Throws InvalidInput for damage or for a later version.
void for_each_body(std::span<const std::string_view> state,
                   const std::function<void(ByteReader&)>& read);

struct Matches {
  std::vector<int32_t> labels;  ///< Distinct. Rising, once read.
  std::vector<std::string_view> images;
};

[[nodiscard]] std::string write_matches(const Matches& matches, const Options& options);
/// Views into `state`. Throws InvalidInput if it was matched under other options.
[[nodiscard]] Matches read_matches(std::span<const std::string_view> state, const Options& options);

/// One chunk with the first image of each rank, then the second, and so on. That is torchmetrics'
/// order, which breaks ties between scores. A rank may have fewer images than the others, or none.
[[nodiscard]] std::string interleave(std::span<const std::string_view> ranks,
                                     const Options& options);

/// Replaces the category in each record of an ImageMatches' two parts.
void rename_categories(std::span<uint64_t> detections, std::span<uint64_t> objects, size_t words,
                       const auto& rename) {
  for (size_t at = 1; at < detections.size(); at += 2 + 2 * words)
    detections[at] = detections[at] >> 32 << 32 | rename(static_cast<uint32_t>(detections[at]));
  for (size_t at = 0; at < objects.size(); at += 1 + words)
    objects[at] = rename(static_cast<uint32_t>(objects[at]));
}

}  // namespace boresight::detail::torchmetrics
