#include "boresight/io/json_file.h"

#include <algorithm>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {

const char* JsonWindow::load(uint64_t offset, uint64_t size) {
  offset_ = offset;
  size_ = std::min(size, input_.size() - offset);
  if (bytes_.size() < size_ + 2 * kJsonPadding + 1) bytes_.resize(size_ + 2 * kJsonPadding + 1);
  char* const text = bytes_.data() + kJsonPadding;
  input_.read_at(offset, {text, size_});
  std::memset(text + size_, 0, kJsonPadding + 1);
  return text;
}

void JsonWindow::report(const JsonProblem& problem, const std::string& context) const {
  fail("{}: {}byte {}: {}", input_.name(), context.empty() ? "" : context + ", ",
       offset_of(problem.at),
       is_end_of_input(problem.at)
           ? "the file ends in the middle of the JSON, so it is truncated; write or copy it again"
           : problem.cause);
}

void JsonFile::scan(const std::function<void(JsonScanner&)>& step) {
  for (uint64_t size = 4096;; size *= 4) {
    check_interrupt();
    JsonScanner json(window_.load(offset_, size));
    try {
      step(json);
      if (window_.may_be_cut(json.at)) continue;
      offset_ = window_.offset_of(json.at);
      return;
    } catch (const JsonProblem& problem) {
      if (!window_.may_be_cut(json.at)) window_.report(problem, {});
    }
  }
}

std::optional<char> JsonFile::peek() {
  char next = 0;
  scan([&](JsonScanner& json) { next = json.peek(); });
  return offset_ == input_.size() ? std::nullopt : std::optional(next);
}

void JsonFile::members(const std::function<void(const std::string&)>& read, const bool* stop) {
  for (bool first = true; stop == nullptr || !*stop; first = false) {
    std::optional<std::string> key;
    scan([&](JsonScanner& json) {
      key.reset();
      if (first) json.expect('{', "an object");
      if (json.take('}')) return;
      if (!first) json.expect(',', "',' or '}'");
      key = json.key();
    });
    if (!key) return;
    read(*key);
  }
}

void JsonFile::skip_value() {
  scan([](JsonScanner& json) { json.skip_value(); });
}

void JsonFile::finish() {
  if (peek()) scan([](JsonScanner& json) { json.unexpected("the end of the file"); });
}

}  // namespace boresight::detail
