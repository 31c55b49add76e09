// Pascal VOC AP, at 11 points (2007) and at all points (2010 on), as scored by py-faster-rcnn.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/class_numbers.h"
#include "boresight/dataset/formats/voc.h"
#include "boresight/formats/box_files.h"
#include "boresight/formats/text_folder.h"
#include "boresight/metrics/box_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

Id voc_image_of(std::string_view file) { return std::string(stem_of(file)); }

// From "comp4_det_val_CLASS.txt" or "CLASS.txt". The longest name wins: "hot_dog" over "dog".
std::optional<Id> voc_class_of(std::string_view file, const Table& truth) {
  const std::string stem = "_" + std::string(stem_of(file));
  std::optional<Id> best;
  // Without ground truth, only the development kit's own pattern says that it is a class's file.
  if (const size_t at = stem.find("_det_"); truth.source.empty() && at != std::string::npos)
    best = stem.substr(stem.find('_', at + 5) + 1);
  size_t longest = 0;
  for (size_t i = 0; i < truth.categories.size(); ++i) {
    for (const std::string& name : {truth.category_ids[i].str(), truth.categories[i].name}) {
      if (name.size() <= longest || !stem.ends_with("_" + name)) continue;
      best = truth.category_ids[i];
      longest = name.size();
    }
  }
  return best;
}

Table read_class_files(const std::filesystem::path& folder, const std::vector<std::string>& files,
                       const Table& truth, size_t threads) {
  std::vector<Id> classes;
  IdIndex seen;
  for (const std::string& file : files) {
    classes.push_back(voc_class_of(file, truth).value_or(std::string(stem_of(file))));
    if (const uint32_t first = seen.intern(classes.back()); first + 1 != classes.size()) {
      fail("{}: {} and {} both hold the class {}; keep one run's files in a folder",
           printable(folder.native()), quote(files[first]), quote(file), show(classes.back()));
    }
  }
  const bool numbered = !truth.images.empty() && truth.image_ids[0].is_integer();
  Table table =
      read_text_files(folder, files, threads, [&](size_t file, TextRows& rows, Table& part) {
        rows.skip_header("image_id score x1 y1 x2 y2", 6);
        for (uint32_t category = kNone; rows.next();) {
          rows.require(6, 6, "image_id score x1 y1 x2 y2");
          if (category == kNone) category = part.intern_category(classes[file]);
          const Id image = numbered ? Id(rows.integer(0, "image_id")) : Id(std::string(rows[0]));
          if (!truth.source.empty() && truth.image_ids.find(image) == kNone)
            rows.refuse(str("image {} is not in the ground truth or its image set; check the split",
                            show(image)));
          part.add_row(part.intern_image(image), category,
                       {rows.number(2, "x1"), rows.number(3, "y1"), rows.number(4, "x2"),
                        rows.number(5, "y2")});
          part.score.push_back(rows.number(1, "the score"));
        }
      });
  table.boxes_are_corners = true;
  table.unaligned = table.named_by_file = truth.source.empty();
  return table;
}

class VocProtocol : public Protocol {
 public:
  VocProtocol(const Settings& settings, bool eleven_points)
      : eleven_points_(eleven_points),
        rule_{.threshold = iou_threshold_from(settings),
              .strictly_above = !setting<bool>(settings, "match_at_threshold")},
        settings_(settings) {}

  [[nodiscard]] Traits traits() const override { return {}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    if (const Location location(path); holds_voc(location))
      return read_voc_dataset(location, Side::kTruth, reading_from(settings_, threads), nullptr);
    if (const std::vector<std::string> files = text_files(path); !files.empty()) {
      Table table = read_box_files(path, files, Side::kTruth, threads, voc_image_of);
      table.named_by_file = true;
      if (!in_fractions(table)) return table;
    }
    return read_any_truth(path, reading_from(settings_, threads));
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    const std::vector<std::string> files = text_files(path);
    const auto names_image = [&](const std::string& file) {
      return truth.table.image_ids.find(voc_image_of(file)) != kNone;
    };
    const auto names_class = [&](const std::string& file) {
      return voc_class_of(file, truth.table).has_value();
    };
    if (std::ranges::none_of(files, names_image) && std::ranges::any_of(files, names_class))
      return read_class_files(path, files, truth.table, threads);
    if (!files.empty()) {
      Table found = read_box_files(path, files, Side::kDetections, threads, voc_image_of);
      if (!in_fractions(found)) {
        found.unaligned = found.named_by_file = truth.table.source.empty();
        if (found.unaligned) return found;
        align_images(found, truth.table);
        const bool numbered =
            !truth.table.categories.empty() && !truth.table.category_ids[0].is_text();
        if (numbered && !settings_.contains("result_classes"))
          align_class_names(found, truth.table);
        return found;
      }
    }
    return read_any_results(path, &truth.table, reading_from(settings_, threads));
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    return check_pixels(truth);
  }

  void prepare_truth(Table& truth) override { keep_image_set(truth, settings_); }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<BoxMatcher>(truth, rule_);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    return mean_ap_scores(summary, eleven_points_ ? eleven_point_ap : all_points_ap);
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    return mean_ap_recipe(eleven_points_ ? eleven_point_ap : all_points_ap, rule_.threshold);
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return corner_similarity(truth.table, rule_);
  }

 private:
  // Without YOLO's list of names. Other formats' text files hold fractions, and are told by those.
  static std::vector<std::string> text_files(const std::filesystem::path& path) {
    std::error_code ignored;
    if (!is_directory(path, ignored) || exists(path / "labels", ignored)) return {};
    std::vector<std::string> files = list_files(path, ".txt");
    std::erase(files, "classes.txt");
    return files;
  }

  bool eleven_points_;
  BoxRule rule_;
  Settings settings_;
};

}  // namespace

void add_voc_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = {
      image_set_setting(),
      {"match_at_threshold", SettingSpec::kFlag, "VOC: an IoU of exactly the threshold is a match"},
      iou_threshold_setting()};
  for (const SettingSpec& spec : file_settings()) settings.push_back(spec);
  for (const bool eleven_points : {true, false}) {
    specs.push_back(
        {eleven_points ? "voc07" : "voc", settings, [eleven_points](const Settings& given) {
           return std::make_unique<VocProtocol>(given, eleven_points);
         }});
  }
}

}  // namespace boresight::detail
