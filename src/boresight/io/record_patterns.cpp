#include "boresight/io/record_patterns.h"

#include <algorithm>

namespace boresight::detail {
namespace {

constexpr size_t kMostSteps = 4096;
constexpr size_t kFreeMisses = 128;  // Five keys can stand in 120 orders.

// Cuts a valid record into steps.
class PatternCutter {
 public:
  PatternCutter(const char* record, std::span<const std::string_view> whole_keys)
      : json_(record), pending_(record) {
    json_.expect('{', "an object");
    while (json_.peek() == '"' && usable) {
      const std::string key(json_.key());
      const auto [member, is_new] = members.emplace(key, RecordPatterns::Member{{}, slots});
      usable = is_new;
      value(member->second.form, std::ranges::count(whole_keys, key) > 0);
      json_.take(',');
    }
    json_.take('}');
    cut(PatternStep::kEnd);
  }

  std::vector<PatternStep> steps;
  RecordPatterns::Members members;
  uint32_t slots = 0;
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
      step.slot = slots;
      steps.push_back(step);
      usable = steps.size() < kMostSteps;
      if (pending_ == json_.at) return;
    }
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
        ++slots;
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
    slots += 2;
  }

  JsonScanner json_;
  const char* pending_;  // The start of the text that is in no step yet.
};

}  // namespace

void RecordPatterns::learn(const char* record,
                           const std::function<std::optional<uint16_t>(const Members&)>& label_for) {
  if (++misses_ > kFreeMisses + matches_ / 4) return steps_.clear();
  // A record such as one with an accent in a string never fits, and is not cut up each time.
  if (misses_ > kFreeMisses && misses_ % 16 != 0) return;
  PatternCutter cutter(record, whole_keys_);
  if (!cutter.usable || steps_.size() + cutter.steps.size() > kMostSteps) return;
  const std::optional<uint16_t> label = label_for(cutter.members);
  if (!label) return;
  cutter.steps.back().slot = *label;
  insert(cutter.steps);
  values_.resize(std::max<size_t>(values_.size(), cutter.slots));
  text_.resize(PatternMatch::kTextRoom + 4 * kJsonPadding);
  std::fill_n(text_.begin(), kJsonPadding, '0');
  found_ = {values_.data(), text_.data()};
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
