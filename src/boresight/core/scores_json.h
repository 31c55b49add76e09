// Scores as part of a larger JSON object.
#pragma once

#include "boresight/core/json_writer.h"
#include "boresight/core/scores.h"

namespace boresight::detail {

/// Writes the members of Scores::to_json() into an object that the caller opens and closes.
void write_score_members(JsonWriter& json, const Scores& scores);

}  // namespace boresight::detail
