// JsonFile::records. The file is cut into stretches, and a thread takes the records that start in
// one. It cannot know where the first of them starts, so it guesses. Stretches are then settled in
// order: one whose guess is not where its predecessor ended, or that met any problem, is read again
// from the right place. So a guess can cost time, but never changes the outcome.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "boresight/core/error.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {
namespace {

constexpr uint64_t kNoOffset = UINT64_MAX;
constexpr size_t kStretchesAhead = 4;  // For each thread, past one that is held up.
constexpr size_t kMaxUnlikeGuesses = 16;
constexpr size_t kOverhang = 8 << 10;  // Loaded past a stretch, for its last record.

struct Stretch {
  std::unique_ptr<RecordBatch> batch;
  uint64_t first = kNoOffset;  // Where the batch's records start, if it holds a finished reading.
  uint64_t next = 0;           // Where the record after them starts, or where the list ended.
  size_t count = 0;
  bool is_last = false;
};

class RecordReader {
 public:
  RecordReader(const Input& input, const RecordList& list, uint64_t start)
      : input_(input),
        list_(list),
        start_(start),
        next_(start),
        windows_(list.threads, JsonWindow(input)) {
    const std::string head = input.slice(start, 128);
    opening_ = head.substr(0, head.find(':'));
    if (opening_.size() == head.size() || !opening_.starts_with('{')) opening_ = "{";
  }

  uint64_t run() {
    const size_t count = (input_.size() - start_) / list_.stretch + 1;
    parallel_for(count, list_.threads, [&](size_t index, size_t worker) {
      try {
        if (!ended_) take(index, windows_[worker]);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        ended_ = true;
        turned_.notify_all();
        throw;
      }
    });
    parallel_for(committed_.size(), list_.threads, [&](size_t i, size_t) { committed_[i]->use(); });
    for (auto& batch : committed_) spare_.push_back(std::move(batch));
    for (auto& [index, stretch] : waiting_) spare_.push_back(std::move(stretch.batch));
    for (const auto& batch : spare_) batch->finish();
    return next_;
  }

 private:
  [[nodiscard]] uint64_t start_of(size_t index) const { return start_ + index * list_.stretch; }

  void take(size_t index, JsonWindow& window) {
    std::unique_lock lock(mutex_);
    turned_.wait(lock, [&] { return ended_ || index < turn_ + kStretchesAhead * list_.threads; });
    if (ended_) return;
    Stretch stretch{spare_.empty() ? list_.make_batch() : std::move(spare_.back())};
    if (!spare_.empty()) spare_.pop_back();
    if (index != turn_) {
      lock.unlock();
      read_from_guess(index, stretch, window);
      lock.lock();
    }
    waiting_.emplace(index, std::move(stretch));
    // Whoever brings the stretch whose turn it is settles all that are ready.
    while (auto node = waiting_.extract(turn_)) {
      lock.unlock();
      const bool committed = !ended_ && settle(node.key(), node.mapped(), window);
      lock.lock();
      (committed ? committed_ : spare_).push_back(std::move(node.mapped().batch));
      ++turn_;
      turned_.notify_all();
    }
    // Two at most, so that the other threads share a backlog.
    for (int i = 0; i < 2 && !committed_.empty(); ++i) {
      std::unique_ptr<RecordBatch> batch = std::move(committed_.back());
      committed_.pop_back();
      lock.unlock();
      batch->use();
      lock.lock();
      spare_.push_back(std::move(batch));
    }
  }

  void read_from_guess(size_t index, Stretch& stretch, JsonWindow& window) const {
    const uint64_t lead = std::min<uint64_t>(64, start_of(index));
    const char* const begin = window.load(start_of(index) - lead, lead + list_.stretch + kOverhang);
    const std::string_view text(begin, window.end());
    size_t tries = 0;
    for (size_t at = text.find('{', lead); at < lead + list_.stretch; at = text.find('{', at + 1)) {
      // With its keys in another order, a record is told from an object inside one by reading on.
      const bool alike = text.substr(at).starts_with(opening_);
      if (!alike && tries == kMaxUnlikeGuesses) continue;
      std::string_view before = text.substr(0, at);
      const auto ends_with = [&](char wanted) {
        const size_t last = before.find_last_not_of(" \n\r\t");
        if (last == std::string_view::npos || before[last] != wanted) return false;
        before = before.substr(0, last);
        return true;
      };
      if (!(list_.lines || ends_with(',')) || !ends_with('}')) continue;
      JsonScanner json(begin + at);
      const char* record = nullptr;
      try {
        read(index, stretch, window, json, record);
      } catch (const JsonProblem&) {
        stretch.first = kNoOffset;
      }
      if (alike || (stretch.first != kNoOffset && !stretch.is_last)) return;
      stretch.first = kNoOffset;
      tries = std::min(tries + 1 + stretch.count, kMaxUnlikeGuesses);
    }
  }

  // `record` is left at the start of the record that a problem is in, or null between records.
  void read(size_t index, Stretch& stretch, const JsonWindow& window, JsonScanner& json,
            const char*& record) const {
    stretch.batch->clear();
    stretch.first = window.offset_of(json.at);
    stretch.count = 0;
    stretch.is_last = false;
    while (!stretch.is_last && window.offset_of(json.at) < start_of(index + 1)) {
      record = json.at;
      try {
        stretch.batch->read(json);
      } catch (const InvalidInput& error) {
        throw JsonProblem{record, error.what()};
      }
      record = nullptr;
      ++stretch.count;
      if (list_.lines) {
        json.peek();
        stretch.is_last = window.is_end_of_input(json.at);
      } else if (!json.take(',')) {
        json.expect(']', "',' or ']'");
        stretch.is_last = true;
      }
      if (!stretch.is_last && json.peek() == '\0') json.unexpected("a record");
    }
    stretch.next = window.offset_of(json.at);
  }

  void read_from_known_start(size_t index, Stretch& stretch, JsonWindow& window) const {
    for (uint64_t size = start_of(index + 1) - next_ + kOverhang;; size *= 2) {
      JsonScanner json(window.load(next_, size));
      const char* record = nullptr;
      try {
        read(index, stretch, window, json, record);
        return;
      } catch (JsonProblem& problem) {
        if (window.may_be_cut(json.at)) continue;
        if (record != nullptr) problem.cause += "\n  in " + excerpt(record, window);
        window.report(problem, record != nullptr
                                   ? str("{} {}", list_.noun, count_ + stretch.count + 1)
                                   : str("after {} {}", list_.noun, count_ + stretch.count));
      }
    }
  }

  // The start of a record, on one line.
  static std::string excerpt(const char* record, const JsonWindow& window) {
    constexpr size_t kLongest = 200;
    std::string text;
    int depth = 0;
    for (const char* at = record; at < window.end() && text.size() < kLongest; ++at) {
      const bool space = *at == ' ' || *at == '\n' || *at == '\r' || *at == '\t';
      if (!space || !text.ends_with(' ')) text += space ? ' ' : *at;
      depth += int{*at == '{'} - int{*at == '}'};
      if (*at == '}' && depth == 0) return printable(text);
    }
    return printable(text) + "...";
  }

  bool settle(size_t index, Stretch& stretch, JsonWindow& window) {
    if (next_ >= start_of(index + 1)) return false;  // One long record covers this stretch.
    if (stretch.first != next_) read_from_known_start(index, stretch, window);
    stretch.batch->commit(static_cast<double>(stretch.next - next_) /
                          static_cast<double>(input_.size() - next_));
    count_ += stretch.count;
    next_ = stretch.next;
    if (stretch.is_last) ended_ = true;
    return true;
  }

  const Input& input_;
  const RecordList& list_;
  const uint64_t start_;
  std::string opening_;  // The first record, up to its first colon. Others probably start alike.

  uint64_t next_;  // These two belong to the thread that is settling.
  size_t count_ = 0;
  std::atomic<bool> ended_ = false;
  std::vector<JsonWindow> windows_;

  std::mutex mutex_;
  std::condition_variable turned_;
  size_t turn_ = 0;
  std::map<size_t, Stretch> waiting_;
  std::vector<std::unique_ptr<RecordBatch>> committed_;  // And not yet used.
  std::vector<std::unique_ptr<RecordBatch>> spare_;
};

}  // namespace

void JsonFile::records(const RecordList& list) {
  bool empty = false;
  scan([&](JsonScanner& json) {
    if (!list.lines) json.expect('[', "an array");
    empty = !list.lines && json.take(']');
    json.peek();
  });
  if (!empty) offset_ = RecordReader(input_, list, offset_).run();
}

}  // namespace boresight::detail
