// The worst images, with their pixels and shapes, for the report's page to draw.
#pragma once

#include "boresight/analysis/findings.h"
#include "boresight/core/json_writer.h"

namespace boresight::detail {

/// Writes an array with an entry for each of the worst images, null for one that cannot be shown,
/// and adds a warning about those. Throws InvalidInput if none is in the folder.
void write_gallery(JsonWriter& json, const Findings& findings, const std::filesystem::path& folder,
                   std::vector<std::string>& warnings);

}  // namespace boresight::detail
