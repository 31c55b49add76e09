// VisualDL's log. It shows only a folder's last file, so a resumed run goes on in the same one.
#include <algorithm>
#include <cmath>

#include "boresight/train/sinks/log_file.h"
#include "boresight/train/sinks/protobuf.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {
namespace {

constexpr int64_t kImagesShownPerTag = 10;

// The reader trusts each record's length, so one that a power cut tore must go.
uint64_t whole_records(const File& file, uint64_t mark) {
  const uint64_t size = file.size();
  if (mark <= size) return mark;
  uint64_t end = 0;
  for (uint64_t length = 0; size - end >= 8; end += 8 + length) {
    file.read_at(end, {reinterpret_cast<char*>(&length), 8});
    if (length == 0 || length > size - end - 8) break;
  }
  return end;
}

// The reader takes only a record's first value, and reads "%" in a tag as "/".
std::string visualdl_record(int64_t step, std::string tag, const auto& add_content) {
  std::ranges::replace(tag, '%', '_');
  Protobuf value;
  value.integer(1, step).text(2, tag).integer(3, static_cast<int64_t>(wall_seconds() * 1000));
  add_content(value);
  ByteWriter out;
  out.text(Protobuf().message(1, value).bytes());
  return out.bytes;
}

class VisualDlLog : public Log {
 public:
  VisualDlLog(const std::filesystem::path& run, const LogMarks& marks)
      : file_(run / "visualdl" / "vdlrecords.boresight.log", mark_of(marks, "visualdl"),
              [mark = mark_of(marks, "visualdl")](const File& file) {
                return whole_records(file, mark);
              }) {
    for (const auto& [name, count] : marks) {
      if (name.starts_with("visualdl/")) images_[name] = count;
    }
  }

  Due on(const Event& event) override {
    if (begins_training(event)) file_.open();
    const int64_t step = event.progress.step;
    std::string records;
    if (const char* const chart = chart_of(event)) {
      for (const Scalar& scalar : event.values) {
        if (event.kind == Event::Kind::kScores && std::isnan(scalar.value)) continue;
        records += visualdl_record(step, str("{}/{}", chart, scalar.name), [&](Protobuf& value) {
          value.real(4, static_cast<float>(scalar.value));
        });
      }
    } else if (event.kind == Event::Kind::kImage) {
      const int64_t page = images_["visualdl/" + event.image.tag]++ / kImagesShownPerTag;
      records = visualdl_record(step, str("{}/{}", event.image.tag, page), [&](Protobuf& value) {
        value.message(5, Protobuf().blob(4, event.image.png));
      });
    }
    if (!records.empty()) file_.append(records);
    return {};
  }

  void mark(LogMarks& marks) const override {
    marks["visualdl"] = file_.size();
    for (const auto& [name, count] : images_) marks[name] = count;
  }

 private:
  LogFile file_;
  LogMarks images_;  // How many each tag has had.
};

}  // namespace

std::shared_ptr<Log> make_visualdl(const std::filesystem::path& run, const LogMarks& marks) {
  return std::make_shared<VisualDlLog>(run, marks);
}

}  // namespace boresight::detail
