// The contents of MOTChallenge's files. mot.cpp finds them.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/formats/mot.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

uint32_t mot_frame_in(const TextRows& rows, const MotSequence& sequence, Side side) {
  const int64_t frame = rows.integer(0, "the frame");
  if (frame < 1 || frame > VideoFrame::kLast)
    rows.refuse(str("the frame is {}; count frames from 1 to {}", frame, VideoFrame::kLast));
  if (sequence.length > 0 && frame > sequence.length) {
    rows.refuse(
        str("the frame is {}, but the sequence {} has {}; {}correct seqLength in its "
            "seqinfo.ini",
            frame, quote(sequence.name), counted(sequence.length, "frame"),
            side == Side::kTruth ? "" : "track the same frames as the ground truth, or "));
  }
  return static_cast<uint32_t>(frame);
}

uint32_t mot_class_in(const TextRows& rows, Side side, bool has_classes, Table& table) {
  const bool given = has_classes && rows.size() > 7;
  if (!given && side == Side::kTruth) return table.intern_category(int64_t{1});
  const double number = given ? rows.number(7, "the class") : -1;
  if (number < 0 && side != Side::kTruth) return table.intern_category(kClassless);
  if (number != std::floor(number)) {
    rows.refuse(str("the eighth field is {}, where a class belongs. If it is a position, {}",
                    number,
                    side == Side::kTruth ? "as in MOT15, pass `protocol=\"mot15\"`" : "write -1"));
  }
  return table.intern_category(rows.integer(7, "the class"));
}

// A table has no negative ids, so those follow the highest.
void store_mot_ids(const std::vector<int64_t>& ids, Table& table) {
  const int64_t highest = ids.empty() ? 0 : std::max<int64_t>(std::ranges::max(ids), 0);
  table.track.reserve(ids.size());
  for (const int64_t id : ids) table.track.push_back(1 + (id < 0 ? highest - id : id));
  const auto first = std::ranges::find_if(ids, [](int64_t id) { return id < 0; });
  if (first == ids.end()) return;
  table.warnings.push_back(
      str("{}: the id is {}, and is scored as a track like any other. If it marks boxes without a "
          "track, remove those.",
          table.where(first - ids.begin()), *first));
}

}  // namespace

MotSequence parse_mot_sequence(std::string_view text, const std::string& path) {
  MotSequence sequence;
  for (TextRows rows(text, path, TextRows::kWholeLines); rows.next();) {
    const std::vector<std::string> parts =
        split(rows[0], rows[0].find('=') == std::string_view::npos ? ':' : '=');
    if (parts.size() != 2) continue;
    const std::string key = lower_case(parts[0]);
    const auto whole = [&] {
      const double value =
          parse_number(parts[1], str("{}: line {}: {}", printable(path), rows.line(), parts[0]));
      if (value < 1 || value > VideoFrame::kLast || value != std::floor(value)) {
        rows.refuse(
            str("{} is {}; give a whole number from 1 to {}", parts[0], value, VideoFrame::kLast));
      }
      return static_cast<uint32_t>(value);
    };
    if (key == "seqlength") sequence.length = whole();
    if (key == "imwidth") sequence.width = whole();
    if (key == "imheight") sequence.height = whole();
    if (key == "imdir") sequence.image_folder = parts[1];
    if (key == "imext") sequence.image_suffix = parts[1];
  }
  if (sequence.length == 0)
    fail("{}: there is no seqLength; give the number of frames, as in seqLength=600",
         printable(path));
  return sequence;
}

Table parse_mot_rows(std::string_view text, const std::string& path, const MotSequence& sequence,
                     Side side, bool has_classes) {
  const bool truth = side == Side::kTruth;
  Table table{.source = printable(path), .row_noun = "row"};
  TextRows rows(text, path, TextRows::kCommas);
  // In MOTChallenge's own names for the columns, x and y are a position in the world.
  const bool official = lower_case(std::string(text.substr(0, 512))).find("bb_left") < 512;
  rows.skip_header(
      str("frame id {} {} class", official ? "bb_left bb_top bb_width bb_height" : "x y w h",
          truth && !official ? "flag" : "score"),
      6);
  std::vector<uint32_t> image_of_frame;
  std::vector<int64_t> ids;
  size_t fields = 0;
  while (rows.next()) {
    rows.require(6, SIZE_MAX, truth ? "frame,id,x,y,w,h,flag,class" : "frame,id,x,y,w,h,score");
    if (fields == 0) fields = rows.size();
    if (rows.size() != fields) {
      rows.refuse(str("the row has {}, but the first has {}; is it cut short, or run together?",
                      counted(rows.size(), "field"), fields));
    }
    const uint32_t frame = mot_frame_in(rows, sequence, side);
    if (image_of_frame.size() <= frame) image_of_frame.resize(frame + 1, kNone);
    if (image_of_frame[frame] == kNone) {
      image_of_frame[frame] = table.images.size();
      list_frame(table, {sequence.name, frame}).label_file = path;
    }
    ids.push_back(rows.integer(1, "the id"));
    const double seventh = fields > 6 ? rows.number(6, truth ? "the flag" : "the score") : 1;
    table.add_row(
        image_of_frame[frame], mot_class_in(rows, side, has_classes, table),
        {rows.number(2, "x"), rows.number(3, "y"), rows.number(4, "w"), rows.number(5, "h")},
        truth && std::abs(seventh) < 1 ? kIgnore : 0);
    table.line.push_back(rows.line());
    if (!truth) table.score.push_back(seventh);
    if (table.size() == 1) table.reserve(std::ranges::count(text, '\n') + 1);
  }
  store_mot_ids(ids, table);
  return table;
}

}  // namespace boresight::detail
