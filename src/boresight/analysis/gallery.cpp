#include "boresight/analysis/gallery.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/image/codec.h"
#include "boresight/image/embed.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

constexpr int kLongestSide = 800;
constexpr uint32_t kMaskColumns = 320;

// An SVG path of upright strokes, one for each run in every `step`-th column.
std::string mask_path(EdgeView edges, uint32_t height, uint32_t step) {
  std::string path;
  for (size_t i = 0; i < edges.size(); i += 2) {
    for (uint64_t at = edges[i]; at < edges[i + 1];) {
      const uint64_t column = at / height;
      const uint64_t end = std::min<uint64_t>(edges[i + 1], (column + 1) * height);
      if (column % step == step / 2) path += str("M{} {}v{}", column, at % height, end - at);
      at = end;
    }
  }
  return path;
}

class PictureWriter {
 public:
  PictureWriter(const Findings& findings, const WorstImage& image, const Image& pixels)
      : findings_(findings),
        image_(image),
        pixels_(pixels),
        canvas_{.width = static_cast<uint32_t>(pixels.size.width),
                .height = static_cast<uint32_t>(pixels.size.height)},
        step_((canvas_.width + kMaskColumns - 1) / kMaskColumns) {}

  std::string write() {
    const auto [width, height] = pixels_.size;
    json_.begin_object().key("jpeg").value(jpeg_base64(pixels_, kLongestSide));
    json_.key("width").value(width).key("height").value(height).key("mask_step").value(step_);

    const auto& [objects, detections] = image_.contents;
    const auto is_kept = [&](uint32_t index) {
      return index != kNone && image_.counts.threshold &&
             detections[index].claim.score >= *image_.counts.threshold;
    };
    json_.key("objects").begin_array();
    for (const DiagnosedImage::Object& object : objects) {
      const char* const state = is_kept(object.taken_by) ? "found" : "missed";
      begin_shape(findings_.truth.table, object.row, object.category,
                  object.counted ? state : "ignored");
      json_.end_object();
    }
    json_.end_array().key("detections").begin_array();
    for (uint32_t i = 0; i < detections.size() && is_kept(i); ++i) {
      const auto& [row, category, claim, place, fault, object, iou] = detections[i];
      if (claim.hits + claim.false_alarms == 0) continue;
      begin_shape(findings_.found->table, row, category,
                  claim.hits > 0 ? "hit" : kFaultNames[fault]);
      json_.key("score").value(claim.score).end_object();
    }
    return json_.end_array().end_object().take();
  }

 private:
  void begin_shape(const Table& table, uint32_t row, uint32_t category, const char* state) {
    const bool in_pixels = findings_.truth.catalog.in_pixels;
    const double across = in_pixels ? 1 : canvas_.width;
    const double down = in_pixels ? 1 : canvas_.height;
    const Sketch sketch = sketch_of(table, row, canvas_);
    const Box& box = sketch.box;
    json_.begin_object().key("class").value(category).key("state").value(state).key("box");
    json_.array(std::array{box.x * across, box.y * down, box.w * across, box.h * down});
    if (!sketch.outline.empty()) json_.key("outline").array(sketch.outline);
    if (!sketch.points.empty()) json_.key("points").array(sketch.points);
    if (sketch.mask) json_.key("mask").value(mask_path(*sketch.mask, canvas_.height, step_));
  }

  const Findings& findings_;
  const WorstImage& image_;
  const Image& pixels_;
  ImageInfo canvas_;
  uint32_t step_;
  JsonWriter json_;
};

}  // namespace

void write_gallery(JsonWriter& json, const Findings& findings, const std::filesystem::path& folder,
                   std::vector<std::string>& warnings) {
  std::vector<std::string> problems;
  size_t absent = 0;
  const Table& truth = findings.truth.table;
  const std::vector<ImageFile> files = find_all_pictures(truth, folder);
  json.begin_array();
  for (const WorstImage& image : findings.worst) {
    check_interrupt();
    try {
      const uint32_t index = truth.image_ids.find(image.id);
      if (index == kNone || !files[index].found) {
        ++absent;
        fail("{}: there is no {}, for image {}.", printable(folder.native()),
             image.info.file_name.empty() ? "file" : quote(image.info.file_name), show(image.id));
      }
      const Image pixels = read_image(files[index].path);
      if (image.info.width > 0 && image.info.height > 0) {
        require_annotated_size(
            files[index].path, pixels.size,
            {static_cast<int>(image.info.width), static_cast<int>(image.info.height)});
      }
      json.raw(PictureWriter(findings, image, pixels).write());
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      json.raw("null");
    }
  }
  json.end_array();
  if (problems.empty()) return;
  if (absent == findings.worst.size())
    fail("{} Give `images` the folder that the ground truth's file names start from", problems[0]);
  warnings.push_back(
      str("{} of the worst images cannot be shown. The first: {}", problems.size(), problems[0]));
}

}  // namespace boresight::detail
