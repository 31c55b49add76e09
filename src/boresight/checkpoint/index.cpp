#include "boresight/checkpoint/index.h"

#include <algorithm>
#include <utility>

namespace boresight::detail {

void CheckpointIndex::add(const std::filesystem::path& path, const CheckpointInfo& info) {
  const auto retire = [&](std::list<Entry>::iterator entry) {
    if (std::exchange(entry->recent, false)) older_.splice(older_.end(), recent_, entry);
  };
  if (newest_of_step_.contains(info.step)) retire(newest_of_step_[info.step]);
  newest_of_step_[info.step] = recent_.insert(recent_.end(), {path, info.step});
  if (keep_ > 0 && std::ssize(recent_) > keep_) retire(recent_.begin());

  for (const auto& [label, step] : info.labels) {
    if (newest_of_step_.contains(step)) links_[label] = newest_of_step_[step]->path;
  }
  links_["latest"] = path;
  if (info.best) links_["best"] = path;
  if (info.final) links_["final"] = path;
}

std::vector<std::filesystem::path> CheckpointIndex::take_surplus() {
  std::vector<std::filesystem::path> surplus;
  for (auto entry = older_.begin(); entry != older_.end();) {
    if (std::ranges::any_of(links_, [&](const auto& link) { return link.second == entry->path; })) {
      ++entry;
      continue;
    }
    surplus.push_back(entry->path);
    const auto newest = newest_of_step_.find(entry->step);
    if (newest != newest_of_step_.end() && newest->second == entry) newest_of_step_.erase(newest);
    entry = older_.erase(entry);
  }
  return surplus;
}

}  // namespace boresight::detail
