// What a dataset or an attributes file says of each image, such as its camera or the weather.
#pragma once

#include <filesystem>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// A text for each image asked about. It is empty where the image has no value.
using FieldValues = std::vector<std::string>;

/// A field of the images' records in `truth`'s COCO file, with dots between nested keys; or else
/// "folder", "file_name", "video", "frame", "width" or "height". Throws InvalidInput, listing the
/// fields, if no image has it.
[[nodiscard]] FieldValues image_field(const Table& truth, std::span<const Id> images,
                                      const std::string& key);

/// A column of a CSV file with a header, or a field of a JSON file: a list of records, an object
/// with such a list under "images", or an object with a record under each image's name. A record
/// names an image by its id or its file, or names a video. `truth` may be null; then only ids are
/// known. Throws InvalidInput for two values of one image, and if the file names none of them.
[[nodiscard]] FieldValues image_attribute(const Table* truth, std::span<const Id> images,
                                          const std::filesystem::path& file,
                                          const std::string& key);

}  // namespace boresight::detail
