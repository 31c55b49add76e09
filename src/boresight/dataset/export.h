// Writing annotations as the folder that a trainer expects.
#pragma once

#include <set>

#include "boresight/dataset/new_files.h"
#include "boresight/formats/omissions.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// What `convert` read, and what became of it.
struct Export {
  /// Its images have their `picture` wherever one was found.
  struct Split {
    std::string name;
    Table table;
  };

  std::filesystem::path out;
  std::vector<Split> splits;  ///< Results have just one.
  bool results = false;
  std::string shapes;  ///< "bbox", "segm", "keypoints" or "obb". If empty, the data decides.
  bool copy_images = false;
  size_t threads = 1;

  size_t images = 0;   ///< Written.
  size_t records = 0;  ///< Likewise.
  Omissions omissions;
  std::vector<std::string> warnings;
};

/// Ultralytics' layout: data.yaml, images/SPLIT and labels/SPLIT. `out` is the folder, or the YAML
/// file in it. An earlier export there gains the splits. Results are labels/ and classes.txt.
void export_yolo(Export& job);

/// Annotations, JPEGImages and ImageSets/Main/SPLIT.txt. An earlier export there gains the splits.
/// Results are only the Annotations.
void export_voc(Export& job);

/// labelTxt/ and images/, in a folder for each split if there are several. Results are Task1_*.txt.
void export_dota(Export& job);

// What these share.

/// A distinct name for each of the table's categories, in text that any file can hold. It is empty
/// for a placeholder that has no objects and another's name.
[[nodiscard]] std::vector<std::string> exported_names(const Table& table);

struct ExportedImage {
  uint32_t index;  ///< In the table.
  std::vector<uint32_t> rows;
  std::string stem;     ///< Of its files.
  std::string picture;  ///< Its picture's new name. Empty if unknown.
};

/// The images to write. Each gets its file's stem unless that is `taken`, and then takes its own.
[[nodiscard]] std::vector<ExportedImage> exported_images(Export& job, const Table& table,
                                                         std::set<std::string>& taken);

/// Adds the image's picture to `folder`, or notes that it was not found.
void export_picture(Export& job, const Table& table, const ExportedImage& image,
                    const std::filesystem::path& folder, NewFiles& files);

}  // namespace boresight::detail
