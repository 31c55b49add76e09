// Which checkpoint each label means, and which checkpoints are no longer needed.
#pragma once

#include <list>
#include <map>

#include "boresight/checkpoint/checkpoint.h"

namespace boresight::detail {

/// Works on manifests that have been read; it touches no file.
class CheckpointIndex {
 public:
  using Links = std::map<std::string, std::filesystem::path>;

  /// `keep` as for CheckpointStore.
  explicit CheckpointIndex(int keep = 0) : keep_(keep) {}

  /// Oldest first. A label whose step has no checkpoint stays where it was.
  void add(const std::filesystem::path& path, const CheckpointInfo& info);

  /// "latest", "best", "final" and CheckpointInfo's labels, where they have a checkpoint.
  [[nodiscard]] const Links& links() const { return links_; }

  /// Forgets, and returns, the checkpoints that are neither recent nor labelled.
  [[nodiscard]] std::vector<std::filesystem::path> take_surplus();

 private:
  struct Entry {
    std::filesystem::path path;
    int64_t step = 0;
    bool recent = true;
  };

  int keep_;
  std::list<Entry> recent_;  // The newest checkpoint of each of the last `keep` steps.
  std::list<Entry> older_;
  std::map<int64_t, std::list<Entry>::iterator> newest_of_step_;
  Links links_;
};

}  // namespace boresight::detail
