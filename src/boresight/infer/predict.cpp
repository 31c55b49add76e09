#include "boresight/infer/predict.h"

#include <unistd.h>

#include <chrono>
#include <map>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/image/codec.h"
#include "boresight/infer/drawing.h"
#include "boresight/infer/drawn_copies.h"
#include "boresight/infer/model_classes.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/scoring_step.h"
#include "boresight/infer/shares.h"
#include "boresight/infer/sources.h"
#include "boresight/io/file_names.h"
#include "boresight/labels/instances.h"
#include "boresight/video/video_file.h"

namespace boresight {
namespace detail {
namespace {

using SourcePaths = std::span<const std::filesystem::path>;

std::filesystem::path first_of(SourcePaths paths) { return paths.empty() ? "" : paths[0]; }

std::optional<ScoringStep> scoring_step_for(const PredictOptions& options, SourcePaths paths,
                                            const Pipeline& pipeline) {
  for (const std::filesystem::path& path : paths) {
    if (is_description(path) || extension_of(path) == ".json") {
      fail("{}: this describes a dataset; to run on its images, give it as `gt`",
           printable(path.native()));
    }
  }
  if (options.ground_truth.empty()) {
    if (paths.empty())
      fail("there is nothing to run on; give images or videos, or a dataset as `gt`");
    if (options.scoring.size() > options.scoring.count("names"))
      fail("there is nothing to score against; give `gt` as well");
    return {};
  }
  if (paths.size() > 1 || is_video_file(first_of(paths)))
    fail("`gt` chooses the images itself; give only the folder of its pictures, and no video");
  if (options.on_image) fail("`on_image` keeps no detections, and scoring needs all; drop one");
  return ScoringStep(options.ground_truth, first_of(paths), options.scoring,
                     static_cast<int>(pipeline.threads), pipeline.config.model.shape);
}

class PredictRun {
 public:
  PredictRun(Pipeline& pipeline, Shares& shares, SourcePaths paths, const PredictOptions& options)
      : pipeline_(pipeline),
        shares_(shares),
        options_(options),
        scoring_(scoring_step_for(options, paths, pipeline)),
        classes_(pipeline.config.model, options, scoring_ ? &scoring_->truth() : nullptr, all_) {
    std::vector<Source> sources =
        scoring_ ? find_annotated(first_of(paths)) : find_sources(paths, options.draw, all_.notes);
    if (scoring_ && pipeline.config.validation)
      all_.notes.push_back(pipeline.config.validation_note);
    check_sources(sources);
    if (!options.draw.empty())
      copies_.emplace(options.draw, sources, options.ground_truth, options.every, pipeline.threads);
    start_ = std::chrono::steady_clock::now();
    images_.emplace(std::move(sources), options.every,
                    VideoOptions{static_cast<int>(pipeline.threads), options.skip_unreadable},
                    all_.notes);
    prepare(all_);
  }

  Prediction run() {
    Prediction result{.images = images_->size(), .frames = images_->frames()};
    shares_.begin(images_->size(), images_->fingerprint(), [&](size_t image, ImageOutcome outcome) {
      if (!outcome.error.empty()) result.skipped.push_back(outcome.error);
      receive(image, std::move(outcome));
    });
    result.network_seconds = pipeline_.run(feed());
    shares_.finish();
    if (copies_) copies_->finish();
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    result.detections = std::move(all_).into_detections();
    if (!scoring_) return result;
    result.scores = scoring_->score(classes_.to_score(result.detections));
    if (!result.skipped.empty()) {
      result.scores->warnings.push_back(
          str("{} of {} could not be read, and count as having no detections",
              result.skipped.size(), counted(result.images, "image")));
    }
    return result;
  }

 private:
  static Table empty_detections() { return {.source = "detections", .row_noun = "detection"}; }

  void prepare(Table& table) const {
    // An Evaluator then finds its own images by these files' names, and its classes by theirs.
    table.unaligned = table.named_by_file = !scoring_;
    for (const Category& known : classes_.known()) table.list_category(known.id).name = known.name;
  }

  std::vector<Source> find_annotated(const std::filesystem::path& folder) {
    const Table& truth = scoring_->truth();
    std::vector<ImageFile> files = find_pictures(truth, scoring_->images(), folder, options_.draw);
    if (std::ranges::any_of(files, &ImageFile::found)) {
      if (!folder.empty()) note_unannotated(folder, files);
    } else if (folder.empty() && !files.empty()) {
      fail("{}: its pictures were not found; give their folder too", truth.source);
    }
    std::vector<Source> sources;
    for (ImageFile& file : files) sources.push_back({std::move(file)});
    return sources;
  }

  void note_unannotated(const std::filesystem::path& folder, std::span<const ImageFile> files) {
    std::set<std::filesystem::path> used;
    for (const ImageFile& file : files) used.insert(file.name);
    std::vector<ImageFile> others = list_images(folder, options_.draw);
    std::erase_if(others, [&](const ImageFile& file) { return used.contains(file.name); });
    if (others.empty()) return;
    all_.notes.push_back(
        str("{}: not run, since they are not among the images to score: {}, such as {}.",
            printable(folder.native()), counted(others.size(), "picture"),
            quote(others[0].name.native())));
  }

  // Better now than after hours.
  void check_sources(std::span<const Source> sources) const {
    if (options_.every < 1) fail("every is {}; give 1 for all frames, or more", options_.every);
    if (options_.every > 1 && std::ranges::none_of(sources, &Source::is_video))
      fail("`every` chooses among the frames of videos, and no video is given");
    for (const Source& source : sources) {
      if (options_.skip_unreadable || source.is_video) continue;
      errno = ENOENT;
      if (!source.file.found || access(source.file.path.c_str(), R_OK) != 0)
        fail_file(source.file.path, "open");
    }
  }

  [[nodiscard]] SourceImages::Place own(size_t i) const { return (*images_)[shares_.image(i)]; }

  Feed feed() {
    return {.count = shares_.own_count(),
            .name = [this](size_t i) { return images_->name(shares_.image(i)); },
            .load = [this](size_t i, Image& storage) { return load(i, storage); },
            .inspect =
                [this](size_t i, Image& image, const Table& found) {
                  if (copies_ && !is_drawn_later(own(i))) draw(own(i), image, found);
                },
            .deliver = [this](size_t i, Table found,
                              size_t classes) { deliver(i, std::move(found), classes); },
            .validating = scoring_.has_value(),
            .is_sequential = [this](size_t i) { return own(i).source.is_video; }};
  }

  std::optional<ImageView> load(size_t i, Image& storage) {
    ImageOutcome outcome;
    try {
      reader_.read(own(i), storage);
      outcome.size = storage.size;
    } catch (const Error& error) {
      if (!options_.skip_unreadable) throw;
      outcome.error = error.what();
    }
    const bool is_read = outcome.error.empty();
    if (const ImageFile& file = own(i).source.file; is_read && file.annotated.area() > 0)
      require_annotated_size(file.path, storage.size, file.annotated);
    const std::scoped_lock lock(loaded_mutex_);
    loaded_.emplace(i, std::move(outcome));
    return is_read ? std::optional(storage.view()) : std::nullopt;
  }

  // Ranks share a video's frames, so the first one draws it once it has everyone's detections.
  [[nodiscard]] bool is_drawn_later(const SourceImages::Place& place) const {
    return place.source.is_video && !shares_.is_alone();
  }

  void draw(const SourceImages::Place& place, Image& image, const Table& found) {
    draw_detections(image, found, classes_, options_.draw_min_score);
    copies_->add(place, image);
  }

  void draw_again(const SourceImages::Place& place, Table found) {
    for (size_t row = 0; row < found.size(); ++row) {
      const auto [x, y, w, h] = found.box[row];
      found.box[row] = {x, y, x + w, y + h};
    }
    found.boxes_are_corners = true;
    second_reader_.read(place, second_image_);
    draw(place, second_image_, found);
  }

  void deliver(size_t i, Table rows, size_t classes) {
    if (classes > 0) classes_.check_count(classes);
    // As the results file has them, so that it gives the same scores.
    for (size_t row = 0; row < rows.size(); ++row) {
      const Box box = rows.xywh(row);
      rows.box[row] = {box.x, box.y, box.w, box.h};
    }
    rows.boxes_are_corners = false;
    ImageOutcome outcome = std::move(loaded_.extract(i).mapped());  // Nothing is loading now.
    outcome.found = std::move(rows);
    const size_t done = shares_.add(std::move(outcome));
    if (options_.progress) options_.progress(done, images_->size());
  }

  void receive(size_t image, ImageOutcome outcome) {
    Table& rows = outcome.found;
    const SourceImages::Place place = (*images_)[image];
    if (copies_ && is_drawn_later(place) && shares_.is_first() && outcome.error.empty())
      draw_again(place, rows);
    // Results on WIDER FACE are published with both end pixels counted.
    if (pipeline_.config.face_pyramid) {
      for (auto& box : rows.box) box = {box[0], box[1], box[2] + 1, box[3] + 1};
    }
    rows.rename_images([&](const Id&) { return images_->id(image); });
    rows.rename_categories([&](const Id& index) { return classes_[index.integer()].id; });
    const auto add_to = [&](Table& table) {
      append_rows(table, std::move(rows));
      images_->list(image, outcome.size, table);
    };
    if (!options_.on_image) return add_to(all_);
    Table one = empty_detections();
    prepare(one);
    add_to(one);
    options_.on_image(std::move(one).into_detections());
  }

  Pipeline& pipeline_;
  Shares& shares_;
  const PredictOptions& options_;
  Table all_ = empty_detections();
  std::optional<ScoringStep> scoring_;
  ModelClasses classes_;
  std::chrono::steady_clock::time_point start_;
  std::optional<SourceImages> images_;
  std::optional<DrawnCopies> copies_;
  SourceReader reader_;
  std::mutex loaded_mutex_;
  std::map<size_t, ImageOutcome> loaded_;  // Until they are delivered.
  SourceReader second_reader_;             // Of draw_again().
  Image second_image_;
};

}  // namespace
}  // namespace detail

Prediction predict(const Detector& detector, std::span<const std::filesystem::path> sources,
                   const PredictOptions& options) {
  if (sources.size() == 1 && sources[0].empty()) sources = {};
  detail::Shares shares(options.communicator);
  try {
    return detail::PredictRun(detail::Pipeline::of(detector), shares, sources, options).run();
  } catch (const Error& error) {
    shares.report(error);
    throw;
  }
}

Prediction predict(const Detector& detector, const std::filesystem::path& images,
                   const PredictOptions& options) {
  return predict(detector, std::span(&images, 1), options);
}

}  // namespace boresight
