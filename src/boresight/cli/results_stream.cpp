#include "boresight/cli/results_stream.h"

#include "boresight/core/error.h"
#include "boresight/formats/coco_writer.h"

namespace boresight::detail {

void ResultsStream::add(const Detections& found) {
  constexpr size_t kMostHeld = 256 << 10;
  write_coco_records(json_, Table::of(found));
  held_ += json_.take();
  if (held_.size() > kMostHeld) flush();
}

void ResultsStream::finish(std::string_view after) {
  held_.append(json_.end_array().take()).append(after);
  flush();
  if (file_) file_->commit();
}

void ResultsStream::flush() {
  if (out_ == nullptr) {
    if (!file_) file_.emplace(path_);
    file_->write(held_);
  } else if (!(*out_ << held_)) {
    throw Error("cannot write to standard output");
  }
  held_.clear();
}

}  // namespace boresight::detail
