#include "boresight/io/record_patterns.h"

#include <algorithm>
#include <utility>

namespace boresight::detail {
namespace {

constexpr size_t kMostSteps = 4096;
constexpr size_t kFreeMisses = 128;  // Five keys can stand in 120 orders.

// Cuts a valid record into steps.
class PatternCutter {
 public:
  using Keys = std::span<const std::string_view>;

  PatternCutter(const char* record, const char* next, Keys whole_keys, Keys unread_keys,
                size_t most_steps)
      : json_(record), most_steps_(most_steps), pending_(record) {
    json_.expect('{', "an object");
    while (json_.peek() == '"' && usable) {
      const std::string key(json_.key());
      const auto [member, is_new] =
          members.emplace(key, RecordPatterns::Member{{}, numbers_, texts_});
      usable = is_new;
      if (std::ranges::count(unread_keys, key) == 0 || !unread_lists(member->second.form))
        value(member->second.form, std::ranges::count(whole_keys, key) > 0);
      json_.take(',');
    }
    json_.at = next + 1;
    cut(PatternStep::kEnd);
  }

  std::vector<PatternStep> steps;
  RecordPatterns::Members members;
  bool usable = true;

 private:
  // Ends a step with a hole at the scanner's place.
  void cut(PatternStep::Hole hole) {
    while (usable) {
      PatternStep step{};
      step.size = std::min<size_t>(json_.at - pending_, step.text.size());
      step.mask = (uint64_t{1} << step.size) - 1;
      std::copy_n(pending_, step.size, step.text.begin());
      pending_ += step.size;
      step.hole = pending_ == json_.at ? hole : PatternStep::kNothing;
      steps.push_back(step);
      usable = steps.size() < most_steps_;
      if (pending_ == json_.at) return;
    }
  }

  bool unread_lists(std::string& form) {
    json_.peek();
    JsonScanner ahead(json_.at);
    if (!ahead.take('[') || !ahead.take('[') || ahead.peek() < '-' || ahead.peek() > '9')
      return false;
    json_.skip_value();
    const char* end = json_.at;
    for (int brackets = 0; brackets < 2 || end[-1] <= ' '; --end) {
      brackets += end[-1] == ']' ? 1 : 0;
      usable = usable && (end[-1] == ']' || end[-1] <= ' ');
      if (!usable) return true;
    }
    const char* const after = std::exchange(json_.at, ahead.at);
    cut(PatternStep::kUnreadLists);
    pending_ = end;
    json_.at = after;
    form = "[[]]";
    return true;
  }

  void value(std::string& form, bool whole) {
    int depth = 0;
    do {
      const char first = json_.peek();
      const char* const start = json_.at;
      if (first == '"') {
        string(form);
      } else if (first == '-' || (first >= '0' && first <= '9')) {
        cut(whole && depth == 0 ? PatternStep::kWhole : PatternStep::kNumber);
        json_.number({});
        pending_ = json_.at;
        form += '0';
        ++numbers_;
      } else if (first == '[' || first == '{' || first == ']' || first == '}' || first == ',') {
        depth += int{first == '[' || first == '{'} - int{first == ']' || first == '}'};
        form += *json_.at++;
      } else {
        json_.skip_value();
        form.append(start, json_.at);
      }
    } while (depth > 0 && usable);
  }

  void string(std::string& form) {
    const char* const start = json_.at;
    json_.string({});
    const char* const end = json_.at;
    if (json_.take(':')) {  // A key, which is part of the pattern.
      form.append(start, end) += ':';
      return;
    }
    json_.at = start + 1;
    cut(PatternStep::kText);
    pending_ = end - 1;
    json_.at = end;
    form += "\"\"";
    ++texts_;
  }

  JsonScanner json_;
  size_t most_steps_;
  uint32_t numbers_ = 0;
  uint32_t texts_ = 0;
  const char* pending_;  // The start of the text that is in no step yet.
};

}  // namespace

std::span<const MatchedRecord> RecordPatterns::match(std::string_view text, const char* limit) {
  if (steps_.empty()) return {};
  const std::span<const MatchedRecord> records = match_patterns(steps_.data(), text, limit);
  matches_ += records.size();
  return records;
}

void RecordPatterns::learn(
    const char* record, const char* next,
    const std::function<std::optional<uint16_t>(const Members&)>& label_for) {
  if (++misses_ > kFreeMisses + matches_ / 4) return steps_.clear();
  // A record such as one with an accent in a string never fits, and is not cut up each time.
  if (*next != '{' || (misses_ > kFreeMisses && misses_ % 16 != 0)) return;
  PatternCutter cutter(record, next, whole_keys_, unread_keys_, most_steps_);
  if (!cutter.usable || steps_.size() + cutter.steps.size() > kMostSteps) return;
  const std::optional<uint16_t> label = label_for(cutter.members);
  if (!label) return;
  cutter.steps.back().label = *label;
  insert(cutter.steps);
}

// Patterns that start alike share those steps. `other` leads to the next way of going on.
void RecordPatterns::insert(std::span<const PatternStep> path) {
  for (size_t at = 0; !steps_.empty();) {
    PatternStep& step = steps_[at];
    if (step.size == path[0].size && step.text == path[0].text && step.hole == path[0].hole) {
      if (step.hole == PatternStep::kEnd) return;
      path = path.subspan(1);
      ++at;
    } else if (step.other != 0) {
      at = step.other;
    } else {
      step.other = steps_.size();
      break;
    }
  }
  steps_.insert(steps_.end(), path.begin(), path.end());
}

}  // namespace boresight::detail
