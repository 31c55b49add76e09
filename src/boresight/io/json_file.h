// Walks a JSON file a window at a time, and reads its long arrays of records on many threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "boresight/io/input.h"
#include "boresight/io/json_scanner.h"

namespace boresight::detail {

/// A piece of an input, padded for JsonScanner.
class JsonWindow {
 public:
  explicit JsonWindow(const Input& input) : input_(input) {}

  /// Loads up to `size` bytes from `offset`, and returns the first.
  const char* load(uint64_t offset, uint64_t size);

  [[nodiscard]] uint64_t offset_of(const char* at) const { return offset_ + (at - begin()); }
  [[nodiscard]] const char* begin() const { return bytes_.data() + kJsonPadding; }
  [[nodiscard]] const char* end() const { return begin() + size_; }
  [[nodiscard]] bool is_end_of_input(const char* at) const {
    return offset_of(at) >= input_.size();
  }
  /// Whether a problem at `at` may only be that the window is too short.
  [[nodiscard]] bool may_be_cut(const char* at) const {
    return end() - at < 16 && !is_end_of_input(end());
  }
  /// Throws InvalidInput. `context` is empty, or names the record.
  [[noreturn]] void report(const JsonProblem& problem, const std::string& context) const;

 private:
  const Input& input_;
  std::vector<char> bytes_;
  uint64_t offset_ = 0;
  size_t size_ = 0;
};

/// Collects the records of a stretch of the file. Each is used by one thread at a time.
class RecordBatch {
 public:
  virtual ~RecordBatch() = default;
  /// Takes one record. May throw JsonProblem or InvalidInput.
  virtual void read(JsonScanner& json) = 0;
  /// Keeps the records read. Calls come in the file's order, one at a time. `share` is the part of
  /// the rest of the file that they took.
  virtual void commit(double share) = 0;
  /// Follows each commit, on any thread and beside other batches' calls.
  virtual void use() {}
  virtual void clear() = 0;
  /// Called once, on the caller's thread, when the whole list has been read.
  virtual void finish() {}
};

struct RecordList {
  std::string noun;    ///< For errors: "record", "annotation".
  bool lines = false;  ///< JSON Lines: no brackets and no commas, up to the end of the input.
  size_t threads = 1;
  size_t stretch = size_t{256} << 10;  ///< Bytes for a thread to take at a time.
  std::function<std::unique_ptr<RecordBatch>()> make_batch;
};

class JsonFile {
 public:
  explicit JsonFile(const Input& input) : input_(input), window_(input) {}

  /// Lets `step` scan on from the current place. It may be called again, from the same place, with
  /// more of the file in view. Its problems become InvalidInput.
  void scan(const std::function<void(JsonScanner&)>& step);
  /// The next character that is not white space, without taking it. Empty at the end.
  [[nodiscard]] std::optional<char> peek();
  /// Calls `read(key)` at the value of each member of an object, or until it sets `*stop`.
  void members(const std::function<void(const std::string&)>& read, const bool* stop = nullptr);
  void skip_value();
  /// Reads an array of records. The outcome, errors included, is that of reading them in order.
  void records(const RecordList& list);
  /// Throws unless only white space is left.
  void finish();

  [[nodiscard]] uint64_t offset() const { return offset_; }
  void seek(uint64_t offset) { offset_ = offset; }

 private:
  const Input& input_;
  JsonWindow window_;
  uint64_t offset_ = 0;
};

}  // namespace boresight::detail
