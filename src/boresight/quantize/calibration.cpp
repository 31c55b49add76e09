#include "boresight/quantize/calibration.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/image_files.h"

namespace boresight::detail {
namespace {

// Keeps an even sample of the inputs: tiling can turn each image into hundreds.
class InputRecorder : public Backend {
 public:
  InputRecorder(std::shared_ptr<Backend> inner, size_t capacity)
      : inner_(std::move(inner)), capacity_(capacity) {}

  [[nodiscard]] std::vector<int64_t> input_shape() const override { return inner_->input_shape(); }
  [[nodiscard]] std::string description() const override { return inner_->description(); }

  std::vector<Tensor> run(const Tensor& input) override {
    const size_t slot = ++seen_ <= capacity_ ? seen_ - 1 : random_.below(seen_);
    if (slot < capacity_) {
      batches.resize(std::max(batches.size(), slot + 1));
      batches[slot] =
          Tensor::from(input.name, input.shape, {input.values.begin(), input.values.end()});
    }
    return inner_->run(input);
  }

  std::vector<Tensor> batches;

 private:
  std::shared_ptr<Backend> inner_;
  size_t capacity_;
  size_t seen_ = 0;
  Random random_{0};
};

std::vector<ImageFile> calibration_files(const std::filesystem::path& source) {
  if (!is_description(source)) return list_images(source);
  std::vector<ImageFile> files = find_all_pictures(read_any_truth(source, {.split = "train"}));
  std::erase_if(files, [](const ImageFile& file) { return !file.found; });
  if (files.empty())
    fail("{}: its training pictures were not found; give their folder", printable(source.native()));
  return files;
}

}  // namespace

CalibrationImages choose_calibration_images(const std::filesystem::path& folder, size_t count,
                                            std::span<const std::filesystem::path> held_out) {
  std::multimap<uintmax_t, const std::filesystem::path*> by_size;
  for (const auto& path : held_out) by_size.emplace(File(path, O_RDONLY).size(), &path);
  const auto is_held_out = [&](const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    const auto [first, last] = by_size.equal_range(bytes.size());
    return std::any_of(first, last, [&](const auto& e) { return read_file(*e.second) == bytes; });
  };

  // Neighbours by name are often frames of one scene.
  std::vector<ImageFile> files = calibration_files(folder);
  Random(0).shuffle(files);
  CalibrationImages chosen;
  for (const ImageFile& file : files) {
    if (chosen.images.size() == count) break;
    check_interrupt();
    if (is_held_out(file.path)) {
      ++chosen.withheld;
    } else {
      chosen.images.push_back(read_image(file.path));
    }
  }
  if (chosen.images.empty()) {
    fail(
        "{}: every image is also among those to score, so the score would flatter the model. "
        "Calibrate on others, such as training images; they need no labels",
        printable(folder.string()));
  }
  return chosen;
}

Reference run_reference(const std::shared_ptr<Backend>& backend, std::span<const ImageView> images,
                        const Settings& settings, int threads) {
  const auto recorder = std::make_shared<InputRecorder>(backend, 4 * images.size());
  DetectionsByImage detections = Detector(recorder, settings, threads).detect(images);
  return {std::move(detections), std::move(recorder->batches)};
}

}  // namespace boresight::detail
