#include "boresight/infer/predict.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "boresight/core/bytes.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/eval/evaluation.h"
#include "boresight/image/codec.h"
#include "boresight/image/draw.h"
#include "boresight/infer/combine.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/shares.h"
#include "boresight/io/file_names.h"
#include "boresight/labels/instances.h"

namespace boresight {
namespace detail {
namespace {

class FolderRun {
 public:
  FolderRun(Pipeline& pipeline, Shares& shares, const std::filesystem::path& images,
            const PredictOptions& options)
      : pipeline_(pipeline), shares_(shares), options_(options), categories_(options.categories) {
    if (options.ground_truth.empty()) {
      if (!options.scoring.empty()) fail("there is nothing to score against; give --gt as well");
      files_ = list_images(images, options.draw);
    } else {
      evaluator_.emplace(options.ground_truth, options.scoring, static_cast<int>(pipeline.threads));
      const Truth& truth = Evaluation::of(*evaluator_).truth();
      files_ = find_pictures(truth.table, truth.table_image, images, options.draw);
      use_categories_of(truth.table);
    }
    outcomes_.resize(files_.size());
    // Better now than after hours.
    InputGuard inputs{options.ground_truth};
    for (const ImageFile& file : files_) {
      if (!options.skip_unreadable && access(file.path.c_str(), R_OK) != 0)
        fail_file(file.path, "open");
      if (!options.draw.empty()) inputs.add(file.path);
    }
    for (const ImageFile& file : files_) {
      if (!options.draw.empty()) inputs.check(drawn_path(file));
    }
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
    if (!evaluator_) return result;
    evaluator_->add(result.detections);
    result.scores = evaluator_->compute(Missing::kError);
    if (!result.skipped.empty()) {
      result.scores->warnings.push_back(
          str("{} of {} could not be read, and count as having no detections",
              result.skipped.size(), counted(files_.size(), "image")));
    }
    return result;
  }

 private:
  static std::string name_of(const ImageFile& file) { return printable(file.path.native()); }

  void use_categories_of(const Table& truth) {
    std::vector<Category> known;
    for (size_t i = 0; i < truth.categories.size(); ++i) {
      if (truth.categories[i].listed)
        known.push_back({truth.category_ids[i], truth.categories[i].name});
    }
    std::sort(known.begin(), known.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
    if (categories_.empty()) categories_ = known;
    for (Category& category : categories_) {
      const auto same = std::ranges::find(known, category.id, &Category::id);
      if (category.name.empty() && same != known.end()) category.name = same->name;
    }
  }

  void check_class_count(size_t classes) const {
    if (categories_.empty() || classes == categories_.size()) return;
    fail(
        "the model has {}, but {} {}. Give an id for each class, in the model's order, with "
        "--category-ids (categories=)",
        counted(classes, "class", "classes"),
        options_.categories.empty() ? printable(options_.ground_truth.native()) + " has"
                                    : "it was given",
        counted(categories_.size(), "category", "categories"));
  }

  [[nodiscard]] Category category(int label) const {
    return label < std::ssize(categories_) ? categories_[label] : Category{label};
  }

  std::optional<ImageView> load(size_t index, Image& storage) {
    const ImageFile& file = files_[index];
    try {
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

  void draw(const ImageFile& file, Image& image, std::span<const Detection> found) const {
    std::vector<DrawnBox> boxes;
    for (auto box = found.rbegin(); box != found.rend(); ++box) {  // The best go on top.
      if (box->score < options_.draw_min_score) continue;
      const auto [id, name, frequency] = category(box->label);
      const auto& [x1, y1, x2, y2] = box->xyxy;
      boxes.push_back({{x1, y1, x2, y2},
                       str("{} {:.2f}", name.empty() ? id.str() : name, box->score),
                       class_color(box->label)});
    }
    draw_boxes(image, boxes);
    const bool png = lower_case(file.name.extension()) == ".png";
    write_file(drawn_path(file), png ? encode_png(image) : encode_jpeg(image));
  }

  Feed feed() {
    return {.count = shares_.own_count(),
            .name = [this](size_t i) { return name_of(files_[shares_.image(i)]); },
            .load = [this](size_t i, Image& storage) { return load(shares_.image(i), storage); },
            .inspect =
                [this](size_t i, Image& image, const Table& found) {
                  if (!options_.draw.empty())
                    draw(files_[shares_.image(i)], image, boxes_of(found));
                },
            .deliver =
                [this](size_t i, Table found, size_t classes) {
                  if (classes > 0) check_class_count(classes);
                  keep(shares_.image(i), std::move(found));
                  const size_t done = shares_.advance();
                  if (options_.progress) options_.progress(done, files_.size());
                }};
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
    Table all{.source = "detections", .row_noun = "detection"};
    for (size_t i = 0; i < files_.size(); ++i) {
      ImageInfo& image = all.list_image(files_[i].id);
      image.width = outcomes_[i].size.width;
      image.height = outcomes_[i].size.height;
      image.file_name = files_[i].name;
      image.picture = files_[i].path;
    }
    for (const Category& known : categories_) all.list_category(known.id).name = known.name;
    found_.rename_images([&](const Id& index) { return files_[index.integer()].id; });
    found_.rename_categories(
        [&](const Id& index) { return category(static_cast<int>(index.integer())).id; });
    append_rows(all, std::move(found_));
    return std::move(all).into_detections();
  }

  Pipeline& pipeline_;
  Shares& shares_;
  const PredictOptions& options_;
  std::vector<Category> categories_;
  std::optional<Evaluator> evaluator_;
  std::vector<ImageFile> files_;
  std::vector<ImageOutcome> outcomes_;
  Table found_;  // Until the end, its ids are indices: into files_, and of the model's classes.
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
