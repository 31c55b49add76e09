// The layout of a check's result, for a JsonWriter or anything with its methods.
#pragma once

#include "boresight/check/check.h"

namespace boresight::detail {

void write_dataset_statistics(auto& json, const DatasetStatistics& all) {
  json.begin_object().key("images").value(all.images).key("objects").value(all.objects);
  json.key("splits").begin_object();
  for (const SplitCounts& split : all.splits) {
    json.key(split.name).begin_object().key("images").value(split.images);
    json.key("objects").value(split.objects);
    json.key("images_without_objects").value(split.images_without_objects).end_object();
  }
  json.end_object().key("classes").begin_object();
  for (const ClassCounts& one : all.classes) {
    json.key(one.name).begin_object().key("objects").value(one.objects);
    json.key("images").value(one.images).key("splits").begin_object();
    for (size_t i = 0; i < all.splits.size(); ++i)
      json.key(all.splits[i].name).value(one.objects_by_split[i]);
    json.end_object().end_object();
  }
  json.end_object().key("object_sizes").begin_object();
  for (size_t i = 0; i < all.object_sizes.size(); ++i)
    json.key(DatasetStatistics::kObjectSizes[i]).value(all.object_sizes[i]);
  json.end_object().key("image_sizes").begin_array();
  for (const auto& [size, count] : all.image_sizes) {
    json.begin_object().key("width").value(size.width).key("height").value(size.height);
    json.key("images").value(count).end_object();
  }
  json.end_array().end_object();
}

void write_suspect(auto& json, const Suspect& suspect) {
  const auto write_shape = [&](const std::string& prefix, const Suspect::Shape& shape) {
    const auto [x, y, w, h] = shape.box;
    json.key(prefix + "category_id").value(shape.category_id);
    json.key(prefix + "category").value(shape.category);
    json.key(prefix + "bbox").array(std::array{x, y, w, h});
  };
  json.begin_object()
      .key("image_id")
      .value(suspect.image_id)
      .key("file_name")
      .value(suspect.file_name);
  json.key("kind").value(Suspect::kKindNames[suspect.kind]).key("score").value(suspect.score);
  write_shape("", suspect.label);
  write_shape("found_", suspect.found);
  json.key("found_score")
      .value(suspect.found_score)
      .key("annotation_id")
      .value(suspect.annotation_id);
  json.key("where")
      .value(suspect.where.empty() ? std::nullopt : std::optional(suspect.where))
      .end_object();
}

void write_check(auto& json, const DatasetCheck& check) {
  json.begin_object().key("problems").begin_array();
  for (size_t kind = 0; kind < check.problems.size(); ++kind) {
    if (check.problems[kind].empty()) continue;
    json.begin_object().key("kind").value(kProblemTexts[kind].name);
    json.key("count").value(check.problems[kind].size()).key("examples").begin_array();
    for (const ProblemCase& one : check.problems[kind]) json.value(one.message);
    json.end_array().end_object();
  }
  write_dataset_statistics(json.end_array().key("statistics"), check.statistics);
  json.key("suspects").begin_array();
  for (const Suspect& suspect : check.suspects) write_suspect(json, suspect);
  json.end_array()
      .key("warnings")
      .array(check.warnings)
      .key("notes")
      .array(check.notes)
      .end_object();
}

}  // namespace boresight::detail
