// Running a Detector over a folder of images, and scoring it: what `boresight predict` does.
#pragma once

#include <functional>
#include <optional>

#include "boresight/core/communicator.h"
#include "boresight/core/scores.h"
#include "boresight/infer/detector.h"
#include "boresight/labels/labels.h"

namespace boresight {

struct PredictOptions {
  /// If given, its images are the ones to run, under its ids, and they are scored.
  std::filesystem::path ground_truth;
  Settings scoring;  ///< As for Evaluator. `names` also names the model's classes, in their order.
  /// One for each of the model's classes. By default the ground truth's: those of the same `names`
  /// or of the model's own names; else those whose ids its labels are, or all in rising order of
  /// id. Without ground truth, the classes' indices.
  std::vector<Category> categories;

  std::filesystem::path draw;  ///< A folder for annotated copies of the images.
  double draw_min_score = 0.3;

  /// An image that cannot be read is then no error. It is listed, and scored as having nothing.
  bool skip_unreadable = false;
  /// Called on the calling thread after each image.
  std::function<void(size_t done, size_t total)> progress;
  /// If given, all ranks call predict(). They share the images, and each gets the whole result.
  Communicator* communicator = nullptr;
};

struct Prediction {
  Detections detections;  ///< With the classes' names, and each image's size and file name.
  std::optional<Scores> scores;
  size_t images = 0;                 ///< Skipped ones included.
  std::vector<std::string> skipped;  ///< The error of each.
  double seconds = 0;                ///< From the first file's opening to the last image's boxes,
  double network_seconds = 0;        ///< and the part of that in Backend::run, on this rank.
};

/// `images` is a picture, or a folder that is searched to any depth. It may be empty if the ground
/// truth's layout tells where its pictures are. Without ground truth an image's id is its name as a
/// number, if all names are distinct numbers, or else its path within the folder.
[[nodiscard]] Prediction predict(const Detector& detector, const std::filesystem::path& images,
                                 const PredictOptions& options = {});

}  // namespace boresight
