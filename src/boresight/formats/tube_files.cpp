#include "boresight/formats/tube_files.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/formats/box_files.h"
#include "boresight/io/file_names.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {
namespace {

std::string_view without_suffix(std::string_view name,
                                std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

struct StoredTube {
  std::optional<Id> label;
  std::optional<double> score;
  std::vector<std::vector<double>> boxes;  // Frame, corners, and perhaps a score.
};

class TubeCollector {
 public:
  TubeCollector(const std::string& name, const TubeReading& reading)
      : table{.source = name, .row_noun = "box", .boxes_are_corners = true}, reading_(reading) {}

  [[nodiscard]] bool wants(const std::string& video) const {
    return reading_.videos == nullptr || reading_.videos->contains(video_key(video));
  }

  // A class belongs to the benchmark even if no video that is kept has it.
  void add_label(const Id& label) {
    table.categories[table.intern_category(label)].listed = reading_.side == Side::kTruth;
  }

  void add_video(const std::string& video, double frames, const std::vector<StoredTube>& tubes) {
    check_interrupt();
    place_ = str("{}: video {}", table.source, quote(video));
    key_ = video_key(video);
    if (!seen_.insert(key_).second) fail("{}: it appears twice; join the two", place_);
    images_.clear();
    const uint32_t length = frames == 0 ? 0 : frame_number(frames);
    for (uint32_t frame = 1; reading_.empty_frames && frame <= length; ++frame) image_of(frame);
    for (size_t tube = 0; tube < tubes.size(); ++tube) {
      place_ = str("{}: video {}, tube {}", table.source, quote(video), tube + 1);
      add_tube(tubes[tube], tube + 1);
    }
  }

  Table table;

 private:
  [[nodiscard]] uint32_t frame_number(double value) const {
    if (!(value >= 1 && value <= VideoFrame::kLast) || value != std::floor(value))
      fail("{}: {} is no frame's number; count frames from 1 to {}", place_, value,
           VideoFrame::kLast);
    return static_cast<uint32_t>(value);
  }

  uint32_t image_of(uint32_t frame) {
    if (images_.size() <= frame) images_.resize(frame + 1, kNone);
    if (images_[frame] == kNone) {
      images_[frame] = intern_frame(table, {key_, frame});
      table.images[images_[frame]].listed = true;
    }
    return images_[frame];
  }

  void add_tube(const StoredTube& tube, uint64_t track) {
    if (!tube.label) fail("{}: there is no label; give its class", place_);
    const uint32_t category = table.intern_category(*tube.label);
    for (const std::vector<double>& box : tube.boxes) {
      const auto finite = [](double value) { return std::isfinite(value); };
      if (box.size() < 5 || box.size() > 6 || !std::all_of(box.begin(), box.end(), finite))
        fail("{}: each box must be [frame, x1, y1, x2, y2], in finite numbers", place_);
      table.add_row(image_of(frame_number(box[0])), category, {box[1], box[2], box[3], box[4]});
      table.track.push_back(track);
      if (reading_.side == Side::kTruth) continue;
      if (tube.score ? !finite(*tube.score) : box.size() < 6)
        fail("{}: there is no finite score; give the tube one, or each box as a sixth number",
             place_);
      table.score.push_back(tube.score ? *tube.score : box[5]);
    }
  }

  const TubeReading& reading_;
  std::set<std::string> seen_;
  std::string place_;
  std::string key_;
  std::vector<uint32_t> images_;  // By frame.
};

std::vector<StoredTube> read_tube_list(JsonScanner& json) {
  std::vector<StoredTube> tubes;
  ObjectLayout layout({"label", "score", "boxes"});
  Column<double> numbers;
  json.elements("tubes", [&] {
    StoredTube& tube = tubes.emplace_back();
    json.members(layout, [&](int key) {
      if (key == 0) tube.label = json.id("label");
      if (key == 1) tube.score = json.number("score");
      if (key != 2) return;
      json.elements("boxes", [&] {
        numbers.clear();
        json.numbers("a box", numbers);
        tube.boxes.emplace_back(numbers.begin(), numbers.end());
      });
    });
  });
  return tubes;
}

Table tubes_from_json(const Input& input, const TubeReading& reading) {
  TubeCollector collector(input.name(), reading);
  JsonFile file(input);
  file.members([&](const std::string& video) {
    double frames = 0;
    std::optional<std::vector<StoredTube>> tubes;
    file.members([&](const std::string& key) {
      if (key == "frames") return file.scan([&](JsonScanner& json) { frames = json.number(key); });
      if (key == "tubes")
        return file.scan([&](JsonScanner& json) { tubes = read_tube_list(json); });
      file.skip_value();
    });
    if (!tubes)
      fail("{}: video {} has no \"tubes\"; for none, write []", input.name(), quote(video));
    for (const StoredTube& tube : *tubes) {
      if (tube.label) collector.add_label(*tube.label);
    }
    if (collector.wants(video)) collector.add_video(video, frames, *tubes);
  });
  file.finish();
  return std::move(collector.table);
}

}  // namespace

Id VideoFrame::id() const {
  const std::string digits = std::to_string(number);
  std::string text;
  text.reserve(video.size() + 7);
  text.append(video).append("_").append(5 - std::min<size_t>(digits.size(), 5), '0').append(digits);
  return text;
}

std::optional<VideoFrame> VideoFrame::of(std::string_view name) {
  name = without_suffix(name, {".txt", ".TXT", ".jpg", ".png"});
  size_t digits = name.size();
  while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9') --digits;
  uint32_t number = 0;
  if (digits < 2 || (name[digits - 1] != '_' && name[digits - 1] != '/') ||
      std::from_chars(name.data() + digits, name.data() + name.size(), number).ec != std::errc() ||
      number > kLast)
    return std::nullopt;
  return VideoFrame{video_key(name.substr(0, digits - 1)), number};
}

uint32_t intern_frame(Table& table, const VideoFrame& frame) {
  const uint32_t image = table.intern_image(frame.id());
  table.images[image].video = frame.video;
  table.images[image].frame = frame.number;
  return image;
}

ImageInfo& list_frame(Table& table, const VideoFrame& frame) {
  ImageInfo& info = table.images[intern_frame(table, frame)];
  info.listed = true;
  return info;
}

Table read_frame_files(const std::filesystem::path& folder, const std::vector<std::string>& files,
                       Side side, size_t threads) {
  Table table = read_box_files(folder, files, side, threads, [](std::string_view file) {
    file = without_gzip(file);
    const std::optional<VideoFrame> frame = VideoFrame::of(file);
    return frame ? frame->id() : Id(std::string(file.substr(0, file.size() - 4)));
  });
  for (size_t i = 0; i < files.size(); ++i) {
    std::optional<VideoFrame> frame = VideoFrame::of(without_gzip(files[i]));
    if (!frame) continue;
    table.images[i].video = std::move(frame->video);
    table.images[i].frame = frame->number;
  }
  return table;
}

std::string video_key(std::string_view name) {
  std::string key(without_suffix(name, {".avi", ".mp4"}));
  for (char& c : key) c = c == '/' || c == '\\' ? '_' : c;
  return key;
}

Table tubes_from_mat(const MatArray& videos, const std::string& name, const TubeReading& reading) {
  TubeCollector collector(name, reading);
  for (size_t video = 0; video < videos.records(); ++video) {
    const auto require = [&](bool sound, std::string_view what) {
      if (!sound)
        fail("{}: annot({}) lacks {}; is it UCF101-24's finalAnnots.mat?", name, video + 1, what);
    };
    const auto whole = [&](const MatArray& holder, size_t record, std::string_view field) {
      const std::vector<double>& values = holder.field(record, field).numbers;
      require(values.size() == 1 && values[0] >= 0 && values[0] <= VideoFrame::kLast, field);
      return static_cast<int64_t>(values[0]);
    };
    const std::string& title = videos.field(video, "name").text;
    require(!title.empty(), "name");
    const MatArray& stored = videos.field(video, "tubes");
    std::vector<StoredTube> tubes(stored.records());
    for (size_t tube = 0; tube < tubes.size(); ++tube) {
      // As in the reference, a video's tubes all have the class of its last.
      tubes[tube].label = whole(stored, tubes.size() - 1, "class");
      collector.add_label(*tubes[tube].label);
      if (!collector.wants(title)) continue;
      const int64_t first = whole(stored, tube, "sf");
      const MatArray& boxes = stored.field(tube, "boxes");
      const auto length = static_cast<size_t>(whole(stored, tube, "ef") - first + 1);
      require(boxes.numbers.size() == 4 * boxes.rows && length <= boxes.rows,
              "a box for each frame from sf to ef");
      for (size_t row = 0; row < length; ++row) {
        const auto at = [&](size_t column) { return boxes.numbers[column * boxes.rows + row]; };
        tubes[tube].boxes.push_back(
            {static_cast<double>(first + row), at(0), at(1), at(0) + at(2), at(1) + at(3)});
      }
    }
    if (collector.wants(title))
      collector.add_video(title, static_cast<double>(whole(videos, video, "num_imgs")), tubes);
  }
  return std::move(collector.table);
}

Table read_tubes(const std::filesystem::path& path, const TubeReading& reading) {
  std::string bytes = read_file(path);
  const std::string name = printable(path.native());
  if (path.extension() != ".mat" && !bytes.starts_with("MATLAB"))
    return tubes_from_json(Input(std::move(bytes), name), reading);
  if (reading.side != Side::kTruth)
    fail("{}: a .mat file holds ground truth; give it first, and the results second", name);
  return tubes_from_mat(parse_mat(bytes, name, {"annot"})[0], name, reading);
}

}  // namespace boresight::detail
