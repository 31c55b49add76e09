// CVAT's own XML, version 1.1: "CVAT for images" and "CVAT for video".
#pragma once

#include <filesystem>

#include "boresight/formats/problems.h"
#include "boresight/io/xml.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Whether a file's root is CVAT's. It reads only the start.
[[nodiscard]] bool is_cvat_file(const std::filesystem::path& file);

class CvatFile {
 public:
  explicit CvatFile(const std::filesystem::path& path) : path_(path), xml_(path) {}

  /// Those of a project's images, in the order in which they come. A task or a job has none.
  [[nodiscard]] std::vector<std::string> subsets() const;

  /// The images of `subsets`, or if that is empty, all. Their ids count from 0, and category ids
  /// are the labels, in their declared order. Boxes, polygons, ellipses, masks and skeletons are
  /// objects. A video's frames are images, with the names under which CVAT exports them.
  [[nodiscard]] Table read(const std::vector<std::string>& subsets, Problems* problems) const;

 private:
  std::filesystem::path path_;
  XmlFile xml_;
};

}  // namespace boresight::detail
