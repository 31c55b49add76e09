#include "boresight/infer/predict.h"

#include <unistd.h>

#include <chrono>
#include <set>

#include "boresight/core/bytes.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/image_files.h"
#include "boresight/image/codec.h"
#include "boresight/infer/drawing.h"
#include "boresight/infer/model_classes.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/scoring_step.h"
#include "boresight/infer/shares.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"
#include "boresight/labels/instances.h"

namespace boresight {
namespace detail {
namespace {

std::optional<ScoringStep> scoring_step_for(const PredictOptions& options,
                                            const std::filesystem::path& images,
                                            const Pipeline& pipeline) {
  if (is_description(images) || extension_of(images) == ".json") {
    fail("{}: this describes a dataset; to run on its images, give it as `gt`",
         printable(images.native()));
  }
  if (!options.ground_truth.empty())
    return ScoringStep(options.ground_truth, images, options.scoring,
                       static_cast<int>(pipeline.threads), pipeline.config.model.shape);
  if (images.empty()) fail("there is nothing to run on; give images, or a dataset as `gt`");
  if (options.scoring.size() > options.scoring.count("names"))
    fail("there is nothing to score against; give `gt` as well");
  return {};
}

class FolderRun {
 public:
  FolderRun(Pipeline& pipeline, Shares& shares, const std::filesystem::path& images,
            const PredictOptions& options)
      : pipeline_(pipeline),
        shares_(shares),
        options_(options),
        scoring_(scoring_step_for(options, images, pipeline)),
        classes_(pipeline.config.model, options, scoring_ ? &scoring_->truth() : nullptr, result_) {
    if (scoring_) {
      find_annotated(images);
      if (pipeline.config.validation) result_.notes.push_back(pipeline.config.validation_note);
    } else {
      find_all(images);
    }
    outcomes_.resize(files_.size());
    check_files();
  }

  Prediction run() {
    Prediction result{.images = files_.size()};
    uint64_t fingerprint = 0;
    for (const ImageFile& file : files_) fingerprint = checksum(file.name.native(), fingerprint);
    shares_.begin(files_.size(), fingerprint);
    const auto start = std::chrono::steady_clock::now();
    result.network_seconds = pipeline_.run(feed());
    shares_.gather(found_, outcomes_);
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    for (const ImageOutcome& outcome : outcomes_) {
      if (!outcome.error.empty()) result.skipped.push_back(outcome.error);
    }
    result.detections = take_detections();
    if (!scoring_) return result;
    result.scores = scoring_->score(classes_.to_score(result.detections));
    if (!result.skipped.empty()) {
      result.scores->warnings.push_back(
          str("{} of {} could not be read, and count as having no detections",
              result.skipped.size(), counted(files_.size(), "image")));
    }
    return result;
  }

 private:
  static std::string name_of(const ImageFile& file) { return printable(file.path.native()); }

  void find_all(const std::filesystem::path& images) {
    std::vector<std::string> others;
    files_ = list_images(images, options_.draw, &others);
    // An Evaluator then finds its own images by these files' names, and its classes by theirs.
    result_.unaligned = result_.named_by_file = true;
    if (others.empty()) return;
    result_.notes.push_back(str("{}: passed over as no pictures: {}, such as {}.",
                                printable(images.native()), counted(others.size(), "file"),
                                quote(others[0])));
  }

  void find_annotated(const std::filesystem::path& images) {
    const Table& truth = scoring_->truth();
    files_ = find_pictures(truth, scoring_->images(), images, options_.draw);
    if (std::ranges::none_of(files_, &ImageFile::found)) {
      if (!images.empty() || files_.empty()) return;
      fail("{}: its pictures were not found; give their folder too", truth.source);
    }
    if (images.empty()) return;
    std::set<std::filesystem::path> used;
    for (const ImageFile& file : files_) used.insert(file.name);
    std::vector<ImageFile> others = list_images(images, options_.draw);
    std::erase_if(others, [&](const ImageFile& file) { return used.contains(file.name); });
    if (others.empty()) return;
    result_.notes.push_back(
        str("{}: not run, since they are not among the images to score: {}, such as {}.",
            printable(images.native()), counted(others.size(), "picture"),
            quote(others[0].name.native())));
  }

  // Better now than after hours.
  void check_files() const {
    InputGuard inputs{options_.ground_truth};
    for (const ImageFile& file : files_) {
      errno = ENOENT;
      if (!options_.skip_unreadable && (!file.found || access(file.path.c_str(), R_OK) != 0))
        fail_file(file.path, "open");
      if (!options_.draw.empty()) inputs.add(file.path);
    }
    if (options_.draw.empty()) return;
    for (const ImageFile& file : files_) inputs.check(drawn_path(file));
  }

  std::optional<ImageView> load(size_t index, Image& storage) {
    const ImageFile& file = files_[index];
    try {
      errno = ENOENT;
      if (!file.found) fail_file(file.path, "open");
      decode_into(read_file(file.path), file.path.native(), storage);
    } catch (const Error& error) {
      if (!options_.skip_unreadable) throw;
      outcomes_[index].error = error.what();
      return {};
    }
    if (file.annotated.area() > 0) require_annotated_size(file.path, storage.size, file.annotated);
    outcomes_[index].size = storage.size;
    return storage.view();
  }

  // We write PNG and JPEG, so a picture of another kind gets a second suffix.
  [[nodiscard]] std::filesystem::path drawn_path(const ImageFile& file) const {
    const std::string suffix = lower_case(file.name.extension());
    const bool kept = suffix == ".png" || suffix == ".jpg" || suffix == ".jpeg";
    return options_.draw / (file.name.native() + (kept ? "" : ".jpg"));
  }

  void draw(const ImageFile& file, Image& image, const Table& found) const {
    draw_detections(image, found, classes_, options_.draw_min_score);
    const bool png = lower_case(file.name.extension()) == ".png";
    write_file(drawn_path(file), png ? encode_png(image) : encode_jpeg(image));
  }

  Feed feed() {
    return {.count = shares_.own_count(),
            .name = [this](size_t i) { return name_of(files_[shares_.image(i)]); },
            .load = [this](size_t i, Image& storage) { return load(shares_.image(i), storage); },
            .inspect =
                [this](size_t i, Image& image, const Table& found) {
                  if (!options_.draw.empty()) draw(files_[shares_.image(i)], image, found);
                },
            .deliver =
                [this](size_t i, Table found, size_t classes) {
                  if (classes > 0) classes_.check_count(classes);
                  keep(shares_.image(i), std::move(found));
                  const size_t done = shares_.advance();
                  if (options_.progress) options_.progress(done, files_.size());
                },
            .validating = scoring_.has_value()};
  }

  void keep(size_t image, Table rows) {
    // Results on WIDER FACE are published with both end pixels counted.
    const double extra = pipeline_.config.face_pyramid ? 1 : 0;
    // As the results file has them, so that it gives the same scores.
    for (size_t row = 0; row < rows.size(); ++row) {
      const Box box = rows.xywh(row);
      rows.box[row] = {box.x, box.y, box.w + extra, box.h + extra};
    }
    rows.boxes_are_corners = false;
    rows.rename_images([&](const Id&) { return Id(image); });
    append_rows(found_, std::move(rows));
  }

  [[nodiscard]] Detections take_detections() {
    for (size_t i = 0; i < files_.size(); ++i) {
      ImageInfo& image = result_.list_image(files_[i].id);
      image.width = outcomes_[i].size.width;
      image.height = outcomes_[i].size.height;
      image.file_name = unicode_name(files_[i].name.native());
      if (files_[i].found) image.picture = files_[i].path;
    }
    for (const Category& known : classes_.known())
      result_.list_category(known.id).name = known.name;
    found_.rename_images([&](const Id& index) { return files_[index.integer()].id; });
    found_.rename_categories([&](const Id& index) { return classes_[index.integer()].id; });
    append_rows(result_, std::move(found_));
    return std::move(result_).into_detections();
  }

  Pipeline& pipeline_;
  Shares& shares_;
  const PredictOptions& options_;
  Table result_{.source = "detections", .row_noun = "detection"};
  std::optional<ScoringStep> scoring_;
  ModelClasses classes_;
  std::vector<ImageFile> files_;
  std::vector<ImageOutcome> outcomes_;
  Table found_;  // Its ids are indices: into files_, and of the model's classes.
};

}  // namespace
}  // namespace detail

Prediction predict(const Detector& detector, const std::filesystem::path& images,
                   const PredictOptions& options) {
  detail::Shares shares(options.communicator);
  try {
    return detail::FolderRun(detail::Pipeline::of(detector), shares, images, options).run();
  } catch (const Error& error) {
    shares.report(error);
    throw;
  }
}

}  // namespace boresight
