// TensorBoard's event files. Each start of a run adds one, named so as to sort last.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "boresight/train/sinks/log_file.h"
#include "boresight/train/sinks/protobuf.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";
constexpr std::string_view kEventsSuffix = ".boresight";

uint32_t masked_crc32c(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

// An Event with its time, its step and one more field, framed by its length and two checksums.
std::string event_record(int64_t step, int field, std::string_view content) {
  const std::string event =
      Protobuf().real(1, wall_seconds()).integer(2, step).blob(field, content).bytes();
  ByteWriter out;
  out.number<uint64_t>(event.size());
  out.number(masked_crc32c(out.bytes));
  out.bytes += event;
  out.number(masked_crc32c(event));
  return out.bytes;
}

class TensorBoardLog : public Log {
 public:
  TensorBoardLog(const std::filesystem::path& run, const LogMarks& marks)
      : folder_(run / "tensorboard"),
        stamp_(mark_of(marks, "tensorboard/file")),
        marked_size_(mark_of(marks, "tensorboard")) {}

  Due on(const Event& event) override {
    Protobuf summary;
    if (const char* const chart = chart_of(event)) {
      for (const auto& [name, value] : event.values) {
        if (event.kind == Event::Kind::kScores && std::isnan(value)) continue;
        const std::string tag = str("{}/{}", chart, name);
        summary.message(1, Protobuf().text(1, tag).real(2, static_cast<float>(value)));
      }
    } else if (event.kind == Event::Kind::kImage) {
      const LoggedImage& image = event.image;
      Protobuf picture;
      picture.integer(1, image.height).integer(2, image.width).integer(3, 3).blob(4, image.png);
      const std::string tag = image.index == 0 ? image.tag : str("{}/{}", image.tag, image.index);
      summary.message(1, Protobuf().text(1, tag).message(4, picture));
    } else if (!begins_training(event)) {
      return {};
    }
    const int64_t step = event.progress.step;
    if (!file_) rewind();
    if (file_->size() == 0) {
      // START makes a reader that is already running drop what it has from that step on.
      file_->append(event_record(0, 3, "brain.Event:2") +
                    event_record(step + 1, 7, Protobuf().integer(1, 1).bytes()));
    }
    if (!summary.bytes().empty()) file_->append(event_record(step, 5, summary.bytes()));
    return {};
  }

  void mark(LogMarks& marks) const override {
    marks["tensorboard/file"] = stamp_;
    marks["tensorboard"] = file_ ? file_->size() : marked_size_;
  }

 private:
  // Not every reader heeds START, so what came after the mark goes from the files too.
  void rewind() {
    namespace fs = std::filesystem;
    fs::create_directories(folder_);
    int64_t newest = stamp_;
    for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(folder_), {})) {
      const std::string name = path.filename();
      if (!name.starts_with(kEventsPrefix) || !name.ends_with(kEventsSuffix)) continue;
      const int64_t stamp = std::strtoll(name.c_str() + kEventsPrefix.size(), nullptr, 10);
      if (stamp > stamp_) fs::remove(path);
      if (stamp == stamp_ && std::cmp_greater(fs::file_size(path), marked_size_)) {
        fs::resize_file(path, marked_size_);
      }
      if (stamp < INT64_MAX) newest = std::max(newest, stamp);
    }
    stamp_ = std::max(newest + 1, static_cast<int64_t>(wall_seconds()));
    file_.emplace(folder_ / str("{}{}{}", kEventsPrefix, stamp_, kEventsSuffix), 0,
                  [](const File& /*file*/) { return 0; });
  }

  std::filesystem::path folder_;
  int64_t stamp_;  // In the current file's name, or until rewind() the marked file's.
  int64_t marked_size_;
  std::optional<LogFile> file_;
};

}  // namespace

std::shared_ptr<Log> make_tensorboard(const std::filesystem::path& run, const LogMarks& marks) {
  return std::make_shared<TensorBoardLog>(run, marks);
}

}  // namespace boresight::detail
