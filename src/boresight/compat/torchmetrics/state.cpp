#include "boresight/compat/torchmetrics/state.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/labels/id_index.h"

namespace boresight::detail::torchmetrics {
namespace {

constexpr uint32_t kChunkVersion = 1;

// Of all that `update` depends on. It also keeps a MetricCollection from giving one state to two
// metrics whose first batches merely happen to have the same outcome.
uint64_t digest_of(const Options& options) {
  ByteWriter out;
  out.numbers<double>(options.grid.thresholds);
  out.number(options.grid.caps.back());
  out.number(static_cast<uint8_t>(options.box_format));
  for (const bool flag :
       {options.boxes, options.masks, options.micro, options.micro && options.class_metrics,
        options.extended_summary, options.keeps_shapes()})
    out.number(flag);
  return checksum(out.bytes);
}

}  // namespace

std::string chunk_of(std::string_view body) {
  ByteWriter out;
  out.bytes.reserve(sizeof kChunkVersion + body.size() + 2 * sizeof(uint64_t));
  out.number(kChunkVersion);
  out.text(body);
  out.number(checksum(body));
  return std::move(out.bytes);
}

void for_each_body(std::span<const std::string_view> state,
                   const std::function<void(ByteReader&)>& read) {
  for (const std::string_view chunks : state) {
    for (ByteReader in(chunks, kStateName); !in.done();) {
      const auto version = in.number<uint32_t>();
      if (version > kChunkVersion) {
        fail("the metric's state is version {}, and this release reads up to {}; upgrade Boresight",
             version, kChunkVersion);
      }
      const std::string_view bytes = in.text();
      in.require(version > 0 && in.number<uint64_t>() == checksum(bytes));
      ByteReader body(bytes, kStateName);
      read(body);
      body.require(body.done());
    }
  }
}

std::string write_matches(const Matches& matches, const Options& options) {
  ByteWriter out;
  out.number(digest_of(options));
  out.numbers<int32_t>(matches.labels);
  out.number<uint64_t>(matches.images.size());
  size_t size = out.bytes.size();
  for (const std::string_view image : matches.images) size += sizeof(uint64_t) + image.size();
  out.bytes.reserve(size);
  for (const std::string_view image : matches.images) out.text(image);
  return chunk_of(out.bytes);
}

Matches read_matches(std::span<const std::string_view> state, const Options& options) {
  const uint64_t digest = digest_of(options);
  Matches matches;
  IdIndex seen;
  for_each_body(state, [&](ByteReader& in) {
    if (in.number<uint64_t>() != digest) {
      fail(
          "the metric holds images that were matched under other arguments; give every rank and "
          "every loaded state the same ones, and call reset() after changing one");
    }
    for (const int32_t label : in.numbers<int32_t>()) {
      if (seen.intern(int64_t{label}) == matches.labels.size()) matches.labels.push_back(label);
    }
    for (size_t left = in.count(); left > 0; --left) matches.images.push_back(in.text());
  });
  std::ranges::sort(matches.labels);
  return matches;
}

std::string interleave(std::span<const std::string_view> ranks, const Options& options) {
  Matches all = read_matches(ranks, options);
  std::vector<std::vector<std::string_view>> images;
  for (const std::string_view& rank : ranks)
    images.push_back(read_matches({&rank, 1}, options).images);
  for (size_t turn = 0, placed = 0; placed < all.images.size(); ++turn) {
    for (const auto& own : images) {
      if (turn < own.size()) all.images[placed++] = own[turn];
    }
  }
  return write_matches(all, options);
}

}  // namespace boresight::detail::torchmetrics
