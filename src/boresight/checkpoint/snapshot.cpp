#include "boresight/checkpoint/snapshot.h"

#include <sys/mman.h>

#include <algorithm>
#include <set>

#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/safetensors.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {

void Snapshot::reserve(size_t bytes) {
  if (bytes <= buffer_.size()) return;
  Column<char>().swap(buffer_);
  buffer_.resize(bytes + bytes / 64 + 65536);  // JSON parts grow a little from save to save.
#if defined(MADV_DONTFORK) && defined(MADV_HUGEPAGE) && !defined(BORESIGHT_SANITIZED)
  // Otherwise each fork of a data loader's worker makes the next copy fault on every page.
  if (buffer_.size() >= size_t{2} << 20) madvise(buffer_.data(), buffer_.size(), MADV_DONTFORK);
#endif
}

void Snapshot::take(std::span<const CheckpointPart> parts) {
  struct Plan {
    std::string header;
    std::vector<SavedTensor> tensors;
  };
  std::vector<Plan> plans;
  std::set<std::string_view> names;
  size_t total = 0;
  for (const CheckpointPart& part : parts) {
    require_part_name(part.name);
    if (!names.insert(part.name).second) {
      fail("{} cannot name a part, for it is taken; choose another name", quote(part.name));
    }
    Plan& plan = plans.emplace_back(Plan{"", part.tensors});
    plan.header = safetensors_header(plan.tensors, "the part " + part.name);
    total += plan.header.size() + part.json.size();
    for (SavedTensor& tensor : plan.tensors) {
      tensor.lent = tensor.lent && part.owner;
      if (!tensor.lent) total += tensor.bytes.size();
    }
  }
  files_.clear();
  guarded_.clear();
  lenders_.clear();
  reserve(total);

  constexpr size_t kPiece = size_t{32} << 20;
  std::vector<std::pair<char*, std::string_view>> copies;
  char* next = buffer_.data();
  const auto place = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += kPiece) {
      copies.emplace_back(next + at, bytes.substr(at, kPiece));
    }
    return std::string_view(std::exchange(next, next + bytes.size()), bytes.size());
  };
  for (size_t i = 0; i < parts.size(); ++i) {
    const CheckpointPart& part = parts[i];
    if (!part.json.empty()) files_.push_back({part.name + ".json", {place(part.json)}});
    if (part.tensors.empty() && !part.json.empty()) continue;
    std::vector<std::string_view> pieces = {place(plans[i].header)};
    for (SavedTensor& tensor : plans[i].tensors) {
      if (!tensor.lent) tensor.bytes = place(tensor.bytes);
      if (std::string_view& last = pieces.back();
          last.data() + last.size() == tensor.bytes.data()) {
        last = {last.data(), last.size() + tensor.bytes.size()};
      } else {
        pieces.push_back(tensor.bytes);
      }
      tensor.name = part.name + "/" + tensor.name;
      if (part.must_be_finite) guarded_.push_back(std::move(tensor));
    }
    if (part.owner) lenders_.push_back(part.owner);
    files_.push_back({part.name + ".safetensors", std::move(pieces)});
  }
  // A few threads fill the memory bus.
  const size_t threads = total < kPiece ? 1 : std::min<size_t>(thread_count(0), 8);
  parallel_for(copies.size(), threads, [&](size_t i, size_t /*worker*/) {
    std::memcpy(copies[i].first, copies[i].second.data(), copies[i].second.size());
  });
}

}  // namespace boresight::detail
