// Slices, for `--json` and for Python. `json` is a JsonWriter, or anything with its methods.
#pragma once

#include "boresight/analysis/members.h"
#include "boresight/analysis/slices.h"

namespace boresight::detail {

/// {value: {"images", "metrics"}}, with "interval" or a comparison's members where there are any.
void write_slices(auto& json, const Slices& slices) {
  json.begin_object();
  for (const Slice& slice : slices.slices) {
    json.key(slice.value).begin_object().key("images").value(slice.images.size());
    json.key("metrics").begin_object();
    for (const Metric& metric : slice.metrics) json.key(metric.name).value(metric.value);
    json.end_object();
    if (!slice.interval.empty()) {
      json.key("interval").begin_object();
      for (size_t i = 0; i < slice.interval.size(); ++i)
        write_interval(json.key(slice.metrics[i].name), slice.interval[i]);
      json.end_object();
    }
    if (!slice.changes.empty()) {
      json.key("verdict").value(name_of(slice.changes.front().verdict));
      write_changes(json, slice.changes);
    }
    json.end_object();
  }
  json.end_object();
}

}  // namespace boresight::detail
