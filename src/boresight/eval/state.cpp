#include "boresight/eval/state.h"

#include <algorithm>

#include "boresight/core/setting_spec.h"
#include "boresight/core/text.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kStateMagic = "BSEVAL\r\n";
constexpr uint32_t kStateVersion = 2;
static_assert(sizeof(Profile) == 112, "Profile is stored as it is: a change needs a new version.");

void write_list(ByteWriter& out, const auto& items, const auto& write) {
  out.number<uint64_t>(items.size());
  for (const auto& item : items) write(item);
}

void read_list(ByteReader& in, const auto& read) {
  for (size_t left = in.count(); left > 0; --left) read();
}

void write_matches(ByteWriter& out, const ImageMatches& matches) {
  out.number(matches.slot);
  out.numbers<Profile>({&matches.profile, 1});
  out.numbers(matches.detections);
  out.numbers(matches.objects);
  out.text(state_bytes(matches.state.get()));
}

ImageMatches read_matches(ByteReader& in, const Protocol& protocol, uint32_t state_version,
                          State& state) {
  ImageMatches matches{in.number<uint32_t>()};
  const std::vector<Profile> profile = in.numbers<Profile>();
  in.require(profile.size() == 1);
  matches.profile = profile[0];
  for (auto* words : {&matches.detections, &matches.objects})
    *words = state.tally.arena.copy<uint64_t>(in.numbers<uint64_t>());
  if (const std::string_view bytes = in.text(); !bytes.empty()) {
    ByteReader own(bytes, state.source);
    matches.state = protocol.read_state(own, state_version, state.header.catalog);
    own.require(own.done());
  }
  return matches;
}

void write_mask(ByteWriter& out, const StoredMask& mask) {
  if (mask.form == StoredMask::kText) out.text(mask.text());
  if (mask.form == StoredMask::kEdges) out.numbers(mask.edges());
  if (mask.form == StoredMask::kPolygons) out.numbers(mask.polygons());
}

// Throws InvalidInput unless all of the outcome bits fit a protocol with this many lanes.
void check_state(const State& state, size_t lanes) {
  const ByteReader guard({}, state.source);
  const Catalog& catalog = state.header.catalog;
  const size_t words = words_for(lanes);
  const size_t categories = std::max<size_t>(catalog.categories.size(), 1);
  const auto check = [&](const ImageMatches& matches) {
    guard.require(matches.detections.size() % (2 + 2 * words) == 0 &&
                  matches.objects.size() % (1 + words) == 0);
    for (size_t at = 0; at < matches.detections.size(); at += 2 + 2 * words) {
      guard.require(DetectionOutcome{&matches.detections[at]}.category() < categories);
    }
    for (size_t at = 0; at < matches.objects.size(); at += 1 + words) {
      guard.require(matches.objects[at] < categories &&
                    (lanes % 64 == 0 || matches.objects[at + words] >> lanes % 64 == 0));
    }
  };
  for (const auto& entry : state.tally.images) check(entry.second);
  for (const auto& entry : state.blanks) check(entry.second);
  for (uint32_t slot = 0; slot < catalog.images.size(); ++slot) {
    guard.require(state.tally.images.contains(catalog.images[slot]) || state.blanks.contains(slot));
  }
}

}  // namespace

uint64_t fingerprint_of(const Truth& truth) {
  const Table& table = truth.table;
  ByteWriter out;
  const auto write_id = [&](const Id& id) { out.id(id); };
  for (const Catalog::Class& category : truth.catalog.categories) {
    out.id(category.id);
    out.text(category.group);
  }
  uint64_t digest = checksum(out.bytes);
  for (size_t slot = 0; slot < truth.catalog.images.size(); ++slot) {
    out.bytes.clear();
    const ImageInfo& image = truth.image(slot);
    out.id(truth.catalog.images[slot]);
    out.number(image.width);
    out.number(image.height);
    write_list(out, image.absent_categories, write_id);
    write_list(out, image.partial_categories, write_id);
    for (const uint32_t row : truth.objects[slot]) {
      const Box box = table.xywh(row);
      out.number(truth.category_of(row));
      out.number<uint8_t>(table.flags[row] & (kCrowd | kIgnore | kNoKeypoints));
      for (const double value : {box.x, box.y, box.w, box.h, table.area_of(row)}) out.number(value);
      if (table.has_mask(row)) write_mask(out, table.mask[row]);
      out.numbers(table.pose(row));
      if (!table.quad_at(row).empty()) out.numbers(table.quad[row]);
      if (!table.track.empty()) out.number(table.track[row]);
      if (!table.too_hard.empty()) out.number(table.too_hard[row]);
    }
    digest = checksum(out.bytes, digest);
  }
  return digest;
}

std::string write_state(const StateHeader& header, const Tally& tally,
                        const std::map<uint32_t, ImageMatches>& blanks) {
  ByteWriter out{std::string(kStateMagic)};
  const auto write_id = [&](const Id& id) { out.id(id); };
  const auto write_text = [&](const std::string& text) { out.text(text); };
  out.number(kStateVersion);
  out.number(header.state_version);
  write_settings(out, header.settings);
  out.number(header.fingerprint);
  write_list(out, header.catalog.images, write_id);
  write_list(out, header.catalog.categories, [&](const Catalog::Class& category) {
    out.id(category.id);
    out.text(category.name);
    out.text(category.group);
  });
  write_list(out, header.catalog.warnings, write_text);
  out.number<uint8_t>(header.catalog.in_pixels ? 1 : 0);

  write_list(out, tally.images, [&](const auto& entry) {
    out.id(entry.first);
    write_matches(out, entry.second);
  });
  write_list(out, blanks, [&](const auto& entry) { write_matches(out, entry.second); });
  for (const auto* ids :
       {&tally.conflicts, &tally.skipped, &tally.unknown_categories, &tally.category_bounds})
    write_list(out, *ids, write_id);
  write_list(out, tally.warnings, write_text);
  out.number(checksum(out.bytes));
  return std::move(out.bytes);
}

State read_state(std::string_view bytes, const std::string& source) {
  if (!bytes.starts_with(kStateMagic)) {
    fail("{}: this is not an evaluator's state; make one with to_bytes(), or with the eval command",
         source);
  }
  ByteReader in(bytes.substr(kStateMagic.size()), source);
  const auto version = in.number<uint32_t>();
  if (version > kStateVersion) {
    fail("{}: its format is version {}, and this release reads up to {}; upgrade Boresight", source,
         version, kStateVersion);
  }
  const size_t body = bytes.size() - sizeof(uint64_t);
  in.require(ByteReader(bytes.substr(body), source).number<uint64_t>() ==
             checksum(bytes.substr(0, body)));

  const uint32_t state_version = version == 1 ? 1 : in.number<uint32_t>();
  in.require(version > 0 && state_version > 0);
  State state{source, {read_settings(in), in.number<uint64_t>()}};
  const std::filesystem::path no_truth;
  const ProtocolSpec& spec = choose_protocol(state.header.settings, no_truth);
  const std::unique_ptr<const Protocol> protocol =
      spec.make(check_settings(state.header.settings, spec.settings, spec.name));
  state.header.state_version = protocol->traits().state_version;
  if (state_version > state.header.state_version) {
    fail("{}: its {} state is version {}, and this release reads up to {}; upgrade Boresight",
         source, spec.name, state_version, state.header.state_version);
  }
  const auto next_image = [&] { return read_matches(in, *protocol, state_version, state); };
  Catalog& catalog = state.header.catalog;
  Tally& tally = state.tally;
  read_list(in, [&] { catalog.images.push_back(in.id()); });
  read_list(in, [&] {
    catalog.categories.push_back({in.id(), std::string(in.text()), std::string(in.text())});
  });
  read_list(in, [&] { catalog.warnings.emplace_back(in.text()); });
  catalog.in_pixels = in.number<uint8_t>() != 0;

  read_list(in, [&] {
    const Id id = in.id();
    tally.images.emplace_hint(tally.images.end(), id, next_image());
  });
  read_list(in, [&] {
    const ImageMatches blank = next_image();
    state.blanks.emplace(blank.slot, blank);
  });
  for (auto* ids :
       {&tally.conflicts, &tally.skipped, &tally.unknown_categories, &tally.category_bounds}) {
    read_list(in, [&] { ids->insert(in.id()); });
  }
  read_list(in, [&] { tally.warnings.emplace(in.text()); });
  (void)in.number<uint64_t>();
  in.require(in.done());
  check_state(state, protocol->traits().lanes);
  return state;
}

}  // namespace boresight::detail
