// Running a Detector over pictures and videos, and scoring it: what `boresight predict` does.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>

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

  /// A folder for annotated copies of the pictures and videos; or for one video, an .mp4 file.
  std::filesystem::path draw;
  double draw_min_score = 0.3;

  /// An image that cannot be read is then no error. It is listed, and scored as having nothing.
  bool skip_unreadable = false;
  /// Called on the calling thread after each image.
  std::function<void(size_t done, size_t total)> progress;
  /// If given, all ranks call predict(). They share the images, and each gets the whole result.
  Communicator* communicator = nullptr;

  int every = 1;  ///< Of each video, the frames 0, `every`, 2 x `every` and so on are run.
  /// If given, it gets each image's detections, in order and on the calling thread, and none are
  /// kept: so they take no memory, however long a video is. It cannot go with ground truth.
  std::function<void(const Detections& found)> on_image;
};

struct Prediction {
  Detections detections;  ///< With the classes' names, and each image's size and file name.
  std::optional<Scores> scores;
  size_t images = 0;                 ///< Skipped ones included.
  std::vector<std::string> skipped;  ///< The error of each.
  double seconds = 0;                ///< From the first file's opening to the last image's boxes,
  double network_seconds = 0;        ///< and the part of that in Backend::run, on this rank.
  size_t frames = 0;                 ///< How many of the images are frames of videos.
};

/// `images` is a picture, a video, or a folder that is searched to any depth: for pictures, or if
/// it has none for videos. It may be empty if the ground truth's layout tells where its pictures
/// are.
///
/// Without ground truth an image's id is its name as a number, if all names are distinct numbers,
/// or else its path within the folder. A frame's is its video's path and its number, as in
/// "clip.mp4_00017", and its image has the video, the frame and the time.
[[nodiscard]] Prediction predict(const Detector& detector, const std::filesystem::path& images,
                                 const PredictOptions& options = {});

/// Several of them, in this order. Paths in ids start at the deepest folder that holds them all.
[[nodiscard]] Prediction predict(const Detector& detector,
                                 std::span<const std::filesystem::path> sources,
                                 const PredictOptions& options = {});
[[nodiscard]] inline Prediction predict(const Detector& detector,
                                        std::initializer_list<std::filesystem::path> sources,
                                        const PredictOptions& options = {}) {
  return predict(detector, std::span(sources.begin(), sources.size()), options);
}

}  // namespace boresight
