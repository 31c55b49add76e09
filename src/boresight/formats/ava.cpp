#include "boresight/formats/ava.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "boresight/core/text.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

AvaFrame ava_frame_in(const TextRows& rows) {
  if (rows[0].empty()) rows.refuse("video_id is empty; give every row one");
  // A spreadsheet takes an id that starts with a minus sign for a formula.
  if (rows[0] == "#NAME?") rows.refuse("a spreadsheet has replaced video_id; import it as text");
  return {std::string(rows[0]), rows.number(1, "timestamp")};
}

// The words, braces and quoted texts of a protocol buffer's text form.
class PbtxtTokens {
 public:
  PbtxtTokens(std::string_view text, std::string name) : text_(text), name_(std::move(name)) {}

  std::optional<std::string> next() {
    while ((at_ = text_.find_first_not_of(" \t\r\n:,;", at_)) < text_.size() && text_[at_] == '#')
      at_ = text_.find_first_of("\r\n", at_);
    if (at_ >= text_.size()) return std::nullopt;
    const size_t start = at_++;
    const char first = text_[start];
    if (first == '{' || first == '}') return std::string(1, first);
    if (first != '"' && first != '\'') {
      at_ = std::min(text_.find_first_of(" \t\r\n:,;{}#", at_), text_.size());
      return std::string(text_.substr(start, at_ - start));
    }
    for (std::string quoted; at_ < text_.size() && text_[at_] != '\n'; ++at_) {
      if (text_[at_] == first) return ++at_, quoted;
      if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
      quoted += text_[at_];
    }
    refuse("a quotation mark is not closed; close it");
  }

  [[nodiscard]] std::string place() const {
    const std::string_view read = text_.substr(0, at_);
    return str("{}: line {}", name_, 1 + std::count(read.begin(), read.end(), '\n'));
  }
  [[noreturn]] void refuse(std::string_view problem) const { fail("{}: {}", place(), problem); }

 private:
  std::string_view text_;
  std::string name_;
  size_t at_ = 0;
};

}  // namespace

Id AvaFrame::id() const {
  if (second >= 0 && second < 1e9 && second == std::floor(second))
    return str("{},{:04}", video, static_cast<int64_t>(second));
  std::string text = str("{},{:011.6f}", video, second);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::optional<AvaFrame> AvaFrame::of(const Id& id) {
  const std::string text = id.str();
  const size_t comma = text.rfind(',');
  if (comma == std::string::npos) return std::nullopt;
  AvaFrame frame{text.substr(0, comma)};
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + comma + 1, end, frame.second);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(frame.second))
    return std::nullopt;
  return frame;
}

Table read_ava_csv(const std::filesystem::path& path, Side side) {
  const bool truth = side == Side::kTruth;
  const std::string text = read_text(path);
  Table table{.source = printable(path.native()), .row_noun = "row", .boxes_are_corners = true};
  TextRows rows(text, path.native(), TextRows::kCommas);
  rows.skip_header(truth ? "video_id timestamp x1 y1 x2 y2 action_id person_id"
                         : "video_id timestamp x1 y1 x2 y2 action_id score",
                   7);
  std::string video;
  std::string second;
  uint32_t image = kNone;
  size_t unscored = 0;
  size_t first_unscored = 0;
  while (rows.next()) {
    if (rows.size() != 2)
      rows.require(truth ? 6 : 7, 8, "video_id,timestamp,x1,y1,x2,y2,action_id[,score]");
    if (image == kNone || rows[0] != video || rows[1] != second) {
      const AvaFrame frame = ava_frame_in(rows);
      image = table.intern_image(frame.id());
      ImageInfo& info = table.images[image];
      info.listed = true;
      info.video = frame.video;
      info.frame = frame.second;
      if (truth) info.label_file = path.native();
      video = rows[0];
      second = rows[1];
    }
    if (rows.size() == 2) continue;
    const bool idle = truth && (rows.size() == 6 || rows[6].empty());
    table.add_row(
        image,
        idle ? table.intern_category(kClassless)
             : table.intern_category(rows.integer(6, "action_id")),
        {rows.number(2, "x1"), rows.number(3, "y1"), rows.number(4, "x2"), rows.number(5, "y2")});
    // A person's id may be a name.
    const bool scored = rows.size() == 8 && (!truth || rows.is_number(7));
    table.score.push_back(scored ? rows.number(7, "the eighth field") : 1);
    if (truth) table.line.push_back(rows.line());
    if (rows.size() == 7 && unscored++ == 0) first_unscored = rows.line();
    if (table.size() == 1) table.reserve(text.size() / 40);
  }
  if (truth) {
    for (size_t i = 0; i < table.categories.size(); ++i)
      table.categories[i].listed = table.category_ids[i] != kClassless;
  } else if (unscored > 0) {
    table.warnings.push_back(str("{}: line {}: there is no score in {}, so each is given 1.",
                                 table.source, first_unscored, counted(unscored, "row")));
  }
  return table;
}

std::vector<Id> read_ava_exclusions(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  TextRows rows(text, path.native(), TextRows::kCommas);
  rows.skip_header("video_id timestamp", 2);
  std::vector<Id> frames;
  while (rows.next()) {
    rows.require(2, 2, "video_id,timestamp");
    frames.push_back(ava_frame_in(rows).id());
  }
  return frames;
}

std::vector<Category> read_ava_label_map(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  PbtxtTokens tokens(text, printable(path.native()));
  std::vector<Category> actions;
  std::optional<Id> id;
  std::string name;
  bool open = false;
  while (const std::optional<std::string> token = tokens.next()) {
    if (token == "name") {
      name = tokens.next().value_or("");
    } else if (token == "id" || token == "label_id") {
      const std::string digits = tokens.next().value_or("");
      id = Id::from_number(str("{}", parse_number(digits, tokens.place() + ": the id")));
    } else if (token == "{") {
      open = true;
    } else if (token == "}") {
      if (!id) tokens.refuse("this entry has no id; give it one");
      actions.push_back({*std::exchange(id, {}), std::exchange(name, {})});
      open = false;
    }
  }
  if (open) tokens.refuse("the file ends inside an entry; copy it again");
  if (actions.empty())
    tokens.refuse("there are no actions; write each as item { name: \"stand\" id: 12 }");
  return actions;
}

}  // namespace boresight::detail
