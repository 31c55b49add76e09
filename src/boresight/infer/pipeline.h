// The inside of a Detector: keeps the network busy while other threads do all the rest.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "boresight/infer/config.h"
#include "boresight/infer/detector.h"
#include "boresight/infer/model_inputs.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Some images, and what to do with their detections, which come as combine.h describes.
struct Feed {
  size_t count = 0;
  /// For errors.
  std::function<std::string(size_t index)> name;
  /// On any thread. `storage` may hold the pixels. No view skips the image.
  std::function<std::optional<ImageView>(size_t index, Image& storage)> load;
  /// Optional, on any thread, unless the image was skipped.
  std::function<void(size_t index, Image& storage, const Table& found)> inspect;
  /// On the calling thread, in order. `classes` is the model's count, or 0 where unknown.
  std::function<void(size_t index, Table found, size_t classes)> deliver;
  bool validating = false;  ///< Use the thresholds for validation, if the model has any.
  /// Optional. Those images that it is true for, such as a video's frames, are loaded one at a time
  /// and in order, and inspected likewise.
  std::function<bool(size_t index)> is_sequential;
};

class Pipeline {
 public:
  Pipeline(std::shared_ptr<Backend> runner, DetectorConfig checked, int thread_limit);

  [[nodiscard]] static Pipeline& of(const Detector& detector) { return *detector.pipeline_; }

  /// A Detector with the same head and settings, for another form of the same model.
  [[nodiscard]] static Detector on(const Detector& detector, std::shared_ptr<Backend> other);

  /// Returns the seconds spent in the network.
  double run(const Feed& feed);
  /// Each image's boxes. The feed needs no `deliver`.
  [[nodiscard]] std::vector<std::vector<Detection>> boxes_in(Feed feed);
  /// Likewise, as Detector::detections gives them.
  [[nodiscard]] Detections detections_in(Feed feed);

  const std::shared_ptr<Backend> backend;
  const DetectorConfig config;
  const ModelInputs inputs;
  const size_t threads;

 private:
  std::recursive_timed_mutex turn_;
  /// Inputs. Fresh memory would cost more in page faults than filling it does.
  std::vector<std::shared_ptr<std::vector<float>>> buffers_;
};

}  // namespace boresight::detail
