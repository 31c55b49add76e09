// Writing COCO results as they come, so that they need not fit in memory.
#pragma once

#include <optional>
#include <ostream>

#include "boresight/core/json_writer.h"
#include "boresight/core/pending_file.h"
#include "boresight/labels/labels.h"

namespace boresight::detail {

/// Without finish(), a file does not appear, and a stream gets no complete JSON.
class ResultsStream {
 public:
  explicit ResultsStream(std::filesystem::path file) : path_(std::move(file)) {
    json_.begin_array();
  }
  /// `before` precedes the array.
  ResultsStream(std::ostream& out, std::string before) : out_(&out), held_(std::move(before)) {
    json_.begin_array();
  }

  void add(const Detections& found);
  /// `after` follows the array.
  void finish(std::string_view after);

 private:
  void flush();

  std::filesystem::path path_;
  std::optional<PendingFile> file_;
  std::ostream* out_ = nullptr;
  JsonWriter json_;
  std::string held_;
};

}  // namespace boresight::detail
