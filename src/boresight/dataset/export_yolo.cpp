#include <map>
#include <numeric>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/json_writer.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/export.h"
#include "boresight/dataset/mirrored_keypoints.h"
#include "boresight/formats/yolo_writer.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/io/yaml.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kYamlHeading = "# Written by boresight convert. Shapes: ";
constexpr std::array<std::string_view, 4> kYoloShapeNames = {"bbox", "segm", "keypoints", "obb"};

class YoloExport {
 public:
  explicit YoloExport(Export& job)
      : job_(job),
        folder_(is_yaml(job.out) ? absolute(job.out).parent_path() : job.out),
        yaml_(is_yaml(job.out) ? job.out : job.out / "data.yaml"),
        files_(folder_) {}

  void run() {
    if (job_.results && is_yaml(job_.out))
      fail("{}: results have no data.yaml; name a folder", printable(job_.out.native()));
    choose_form();
    if (!job_.results && exists(yaml_)) continue_earlier_export();
    for (const auto& [split, table] : job_.splits) add_split(job_.results ? "" : split, table);
    if (job_.results) files_.add_text("classes.txt", joined(names_, "\n") + '\n');
    files_.write(job_.copy_images, job_.threads);
    if (!job_.results) write_file(yaml_, yaml_text());
  }

 private:
  void choose_form() {
    bool masks = false;
    bool poses = false;
    bool quads = false;
    for (const auto& [split, table] : job_.splits) {
      for (size_t row = 0; row < table.size(); ++row) {
        masks |= table.has_mask(row) && (table.flags[row] & kCrowd) == 0;
        quads |= !table.quad_at(row).empty();
        poses |= any_visible(table.pose(row));
        form_.keypoints = std::max(form_.keypoints, table.pose(row).size() / 3);
      }
    }
    if (job_.shapes == "keypoints" && !poses)
      fail("{}: there are no keypoints; leave out `shapes`", job_.splits[0].table.source);
    set_shape(!job_.shapes.empty() ? job_.shapes
              : poses              ? "keypoints"
              : quads              ? "obb"
              : masks              ? "segm"
                                   : "bbox");
    form_.scored = job_.results;
  }

  void set_shape(std::string_view name) {
    const auto* const found = std::ranges::find(kYoloShapeNames, name);
    if (found == kYoloShapeNames.end()) refuse_earlier("its first line names no known shapes");
    form_.shape = static_cast<YoloRowForm::Shape>(found - kYoloShapeNames.begin());
  }

  [[noreturn]] void refuse_earlier(const std::string& reason) const {
    fail("{}: the output would overwrite this file, and {}; write to another folder",
         printable(yaml_.native()), reason);
  }

  // Its classes keep their indices, and its rows their form.
  void continue_earlier_export() {
    const std::string text = read_file(yaml_);
    if (!text.starts_with(kYamlHeading)) refuse_earlier("convert did not write it");
    const std::string shapes = split(split(text, '\n')[0].substr(kYamlHeading.size()), ' ').at(0);
    if (!job_.shapes.empty() && job_.shapes != shapes)
      refuse_earlier(str("its labels are {}, not {}", printable(shapes), job_.shapes));
    set_shape(shapes);
    const YoloClasses earlier = read_class_names(yaml_);
    for (const auto& [index, name] : earlier.names) index_of(name);
    if (form_.shape != YoloRowForm::kPoses) return;
    if (form_.keypoints > earlier.keypoints)
      refuse_earlier(str("its poses have {} points, not {}", earlier.keypoints, form_.keypoints));
    form_.keypoints = earlier.keypoints;
    const YamlNode root = read_yaml(yaml_);
    const YamlNode* const named = root.find("kpt_names");
    for (size_t i = 0; named != nullptr && i < names_.size(); ++i) {
      const YamlNode* const points = named->find(std::to_string(i));
      for (size_t k = 0; points != nullptr && k < points->items.size(); ++k)
        keypoint_names_[i].push_back(points->items[k].text);
    }
  }

  size_t index_of(const std::string& name) {
    const auto [entry, is_new] = indices_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  // Each category's class index. New ones are numbered in order of id, and those that results
  // have and their ground truth lacks come last.
  std::vector<size_t> number_classes(const Table& table) {
    const std::vector<std::string> names = exported_names(table);
    std::vector<uint32_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t i) {
      return std::pair(!table.categories[i].listed && job_.results && !table.classes_are_indices,
                       table.category_ids[i]);
    });
    std::vector<size_t> indices(names.size());
    for (const uint32_t i : order) {
      if (names[i].empty()) continue;
      // Predictions list only the classes that occur.
      while (table.classes_are_indices && std::ssize(names_) < table.category_ids[i].integer())
        names_.push_back(std::to_string(names_.size()));
      indices[i] = index_of(names[i]);
      const std::vector<std::string>& points = table.categories[i].keypoint_names;
      if (form_.shape != YoloRowForm::kPoses || points.empty()) continue;
      if (keypoint_names_.try_emplace(indices[i], points).first->second != points) {
        fail("{}: the keypoints of {} are not those of the other splits: {}; give all the same",
             table.source, quote(names[i]), quote(joined(points)));
      }
    }
    return indices;
  }

  void add_split(const std::string& split, const Table& table) {
    const fs::path labels = fs::path("labels") / split;
    if (exists(folder_ / labels) && !is_empty(folder_ / labels)) {
      fail(
          "{}: this has files already, and the output would overwrite them or mix with them; "
          "remove "
          "them, or write to another folder{}",
          printable((folder_ / labels).native()), job_.results ? "" : " or `split`");
    }
    const std::vector<size_t> indices = number_classes(table);
    YoloWriter writer(table, form_, job_.omissions);
    std::set<std::string> taken;
    for (const ExportedImage& image : exported_images(job_, table, taken)) {
      check_interrupt();
      const ImageInfo& info = table.images[image.index];
      if (!image.rows.empty() && (info.width == 0 || info.height == 0)) {
        fail("{}: YOLO's fractions need the size of image {}; give {}", table.source,
             show(table.image_ids[image.index]),
             job_.results ? "ground truth that has it, as `gt`" : "its folder as `image_dir`");
      }
      std::string text;
      for (const uint32_t row : image.rows) {
        const std::string line = writer.line(row, indices[table.category[row]]);
        job_.records += line.empty() ? 0 : 1;
        text += line;
      }
      files_.add_text(labels / (image.stem + ".txt"), std::move(text));
      if (!job_.results) export_picture(job_, table, image, fs::path("images") / split, files_);
    }
  }

  // It has no `path`, so the folder may move. JSON's strings and arrays are YAML's too.
  [[nodiscard]] std::string yaml_text() {
    std::string text = str("{}{}\n", kYamlHeading, kYoloShapeNames[form_.shape]);
    std::vector<std::string> splits;
    for (const char* split : {"train", "val", "test"}) {
      if (is_directory(folder_ / "labels" / split)) splits.emplace_back(split);
    }
    for (const char* split : {"train", "val", "test"}) {
      const bool present = std::ranges::count(splits, split) > 0;
      if (splits.empty() || (!present && split == std::string_view("test"))) continue;
      const std::string used = present ? split : splits[0];
      text += str("{}: images/{}\n", split, used);
      if (present) continue;
      job_.warnings.push_back(
          str("{0}: Ultralytics needs a {1} split, so the {2} images stand in for it. To add the "
              "real one, convert it into the same folder with `split=\"{1}\"`.",
              printable(yaml_.native()), split, used));
    }
    text += "names:\n";
    for (size_t i = 0; i < names_.size(); ++i)
      text += str("  {}: {}\n", i, JsonWriter().value(names_[i]).take());
    return form_.shape == YoloRowForm::kPoses ? text + pose_yaml() : text;
  }

  [[nodiscard]] std::string pose_yaml() const {
    std::string text = str("kpt_shape: [{}, 3]\n", form_.keypoints);
    if (keypoint_names_.empty()) return text;
    const std::vector<std::string>& first = keypoint_names_.begin()->second;
    const bool alike = std::ranges::all_of(
        keypoint_names_, [&](const auto& entry) { return entry.second == first; });
    if (const auto partners = mirrored_keypoints(first);
        alike && partners.size() == form_.keypoints)
      text += str("flip_idx: {}\n", JsonWriter().array(partners).take());
    text += "kpt_names:\n";
    for (const auto& [index, names] : keypoint_names_)
      text += str("  {}: {}\n", index, printable(JsonWriter().array(names).take()));
    return text;
  }

  Export& job_;
  fs::path folder_;
  fs::path yaml_;
  NewFiles files_;
  YoloRowForm form_;
  std::vector<std::string> names_;
  std::map<std::string, size_t> indices_;
  std::map<size_t, std::vector<std::string>> keypoint_names_;  // By class index.
};

}  // namespace

void export_yolo(Export& job) { YoloExport(job).run(); }

}  // namespace boresight::detail
