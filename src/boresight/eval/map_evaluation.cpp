// The part of an Evaluation that serves the protocols of label maps.
#include <algorithm>
#include <unordered_map>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"
#include "boresight/eval/paired_maps.h"
#include "boresight/protocols/map_protocol.h"

namespace boresight::detail {
namespace {

// An id without its folders, as text.
std::string base_name_of(const Id& id) {
  const std::string text = id.str();
  return text.substr(text.rfind('/') + 1);
}

// Null for a name that several files have.
using FilesByName = std::unordered_map<std::string, const MapFile*>;

FilesByName by_base_name(const MapFiles& set) {
  FilesByName files;
  for (const MapFile& file : set.files) {
    if (const auto [entry, is_new] = files.try_emplace(base_name_of(file.id), &file); !is_new)
      entry->second = nullptr;
  }
  return files;
}

const MapFile& true_file_of(const MapFiles& truth, const Id& id) {
  const MapFile* file = truth.find(id);
  if (file == nullptr) file = truth.find(id.str());
  if (file == nullptr) file = by_base_name(truth)[id.str()];
  if (file == nullptr) {
    fail("image {} is not in {}; give ids from there, such as {}", show(id), truth.source,
         show(truth.files[0].id));
  }
  return *file;
}

SegmentList segments_of(const MapFiles& set, const MapFile& file) {
  return {file.segments, str("{} (image_id {})", set.source, show(file.id))};
}

}  // namespace

std::vector<const MapFile*> predictions_for(const MapFiles& truth, const MapFiles& found) {
  if (truth.is_one_file && found.is_one_file) return {found.files.data()};
  const FilesByName true_names = by_base_name(truth);
  FilesByName found_names = by_base_name(found);
  std::vector<const MapFile*> paired;
  for (const MapFile& file : truth.files) {
    const MapFile* const same = found.find(file.id);
    const std::string name = base_name_of(file.id);
    paired.push_back(same != nullptr || true_names.at(name) == nullptr ? same : found_names[name]);
  }
  return paired;
}

const MapProtocol* Evaluation::map_protocol() const {
  return dynamic_cast<const MapProtocol*>(protocol_.get());
}

Evaluation::Evaluation(const Settings& settings, int threads)
    : Evaluation(choose_protocol(settings), settings, threads) {
  if (map_protocol() == nullptr) {
    fail(
        "the protocol {} needs its ground truth first; only semantic, surface and panoptic can "
        "take it image by image",
        setting<std::string>(settings_, "protocol"));
  }
  expect_true_arrays();
}

void Evaluation::expect_true_arrays() {
  Table none;
  none.source = "the evaluator";
  set_truth(std::move(none));
}

ImageMatches Evaluation::score_maps(const MapPair& pair, uint32_t slot) const {
  ImageMatches scored{slot};
  scored.profile.detections = 1;  // So that another prediction for this image is a conflict.
  scored.profile.notes[kOriginsDifferNote] = pair.origins_differ ? 1 : 0;
  map_protocol()->score(pair, *truth_, threads_, scored);
  return scored;
}

void Evaluation::add_map_files(const std::filesystem::path& results, Shard shard) {
  const MapProtocol& protocol = *map_protocol();
  const Truth& known = truth();
  const MapFiles& true_files = protocol.truth_files();
  if (true_files.files.empty())
    fail("this evaluator has no files of ground truth; give their path when you make it");
  const MapFiles found = protocol.list_maps(results, false, threads_);
  const std::vector<const MapFile*> paired = predictions_for(true_files, found);

  // The table's first images are the files, in order. Any others are ids that no file has.
  std::vector<uint32_t> slots;
  std::vector<uint32_t> unpredicted;
  for (uint32_t slot = 0; slot < known.table_image.size(); ++slot) {
    const uint32_t file = known.table_image[slot];
    if (file >= paired.size()) {
      fail("`image_ids` has {}, which is not in {}; give ids from there, such as {}",
           show(catalog().images[slot]), true_files.source, show(true_files.files[0].id));
    }
    if (slot % shard.count == shard.index)
      (paired[file] != nullptr ? slots : unpredicted).push_back(slot);
  }
  if (!unpredicted.empty()) {
    const MapFile& first = true_files.files[known.table_image[unpredicted[0]]];
    fail(
        "{}: there is no prediction for {}, such as {} ({}), though there is one for {}; {}, or "
        "choose images with `image_ids`",
        found.source, counted(unpredicted.size(), "image"), show(first.id), printable(first.path),
        show(found.files[0].id),
        protocol.takes_segments() ? "add the others"
                                  : "add the others, give `truth_suffix` or `result_suffix` if the "
                                    "names end differently");
  }

  std::vector<ImageMatches> scored(slots.size());
  parallel_for(slots.size(), threads_, [&](size_t i, size_t) {
    const uint32_t file = known.table_image[slots[i]];
    const std::array files = {&true_files.files[file], paired[file]};
    std::array<std::optional<LabelMap>, 2> maps;
    parallel_for(2, slots.size() < threads_ ? 2 : 1, [&](size_t side, size_t) {
      maps[side] = read_label_map(files[side]->path, protocol.png_labels());
    });
    MapPair pair(std::move(*maps[0]), std::move(*maps[1]));
    if (protocol.takes_segments()) {
      pair.true_segments = segments_of(true_files, *files[0]);
      pair.predicted_segments = segments_of(found, *files[1]);
    }
    scored[i] = score_maps(pair, slots[i]);
  });

  Tally tally;
  for (size_t i = 0; i < slots.size(); ++i)
    tally.images.emplace_hint(tally.images.end(), catalog().images[slots[i]], std::move(scored[i]));
  tally.warnings.insert(found.warnings.begin(), found.warnings.end());
  std::vector<bool> is_paired(found.files.size());
  for (const MapFile* file : paired) {
    if (file != nullptr) is_paired[file - found.files.data()] = true;
  }
  for (size_t i = 0; i < is_paired.size(); ++i) {
    if (!is_paired[i]) tally.skipped.insert(found.files[i].id);
  }
  const std::scoped_lock lock(mutex_);
  tally_.absorb(std::move(tally));
}

void Evaluation::add_maps(std::span<const Id> ids, std::span<const LabelMaps> maps) {
  const MapProtocol* const protocol = map_protocol();
  if (protocol == nullptr) {
    fail("the protocol {} does not score label maps; choose semantic, surface or panoptic",
         setting<std::string>(settings_, "protocol"));
  }
  const Truth& known = truth();
  const MapFiles& true_files = protocol->truth_files();
  const bool has_files = !true_files.files.empty();
  std::vector<Tally> tallies(ids.size());
  parallel_for(ids.size(), threads_, [&](size_t i, size_t) {
    const LabelMaps& given = maps[i];
    const std::string name = "image " + show(ids[i]);
    if (has_files && !(given.truth.shape.empty() && given.truth_segments.empty()))
      fail("{}: its truth is in {}; give only the prediction", name, true_files.source);
    if (!has_files && given.truth.shape.empty())
      fail("{}: the evaluator has no ground truth of its own; give `truth` too", name);
    if (!protocol->takes_segments() && !(given.segments.empty() && given.truth_segments.empty()))
      fail("{}: segments are for the protocol panoptic; leave them out", name);
    const MapFile* const file = has_files ? &true_file_of(true_files, ids[i]) : nullptr;
    const uint32_t slot = has_files ? known.image_slot[file - true_files.files.data()] : kNone;
    if (has_files && slot == kNone) return;  // It is not among `image_ids`.

    LabelMap true_map = has_files ? read_label_map(file->path, protocol->png_labels())
                                  : label_map_of(given.truth, "the truth of " + name);
    MapPair pair(std::move(true_map), label_map_of(given.prediction, "the prediction of " + name),
                 given.spacing);
    pair.true_segments = has_files
                             ? segments_of(true_files, *file)
                             : SegmentList{given.truth_segments, "`truth_segments` of " + name};
    pair.predicted_segments = {given.segments, "`segments` of " + name};
    tallies[i].images.emplace(has_files ? file->id : ids[i], score_maps(pair, slot));
  });
  const std::scoped_lock lock(mutex_);
  for (Tally& tally : tallies) tally_.absorb(std::move(tally));
}

void Evaluation::describe_maps(const Summary& summary, Missing missing, Scores& scores) const {
  map_protocol()->describe(summary, scores);
  std::vector<std::string> warnings = catalog().warnings;
  warnings.insert(warnings.end(), tally_.warnings.begin(), tally_.warnings.end());
  if (catalog().images.size() > summary.images.size() && missing == Missing::kWarn) {
    warnings.push_back(str("{} of the ground truth's {} were never added, and are left out.",
                           catalog().images.size() - summary.images.size(),
                           counted(catalog().images.size(), "image")));
  } else if (summary.images.empty()) {
    warnings.emplace_back("No image has been added.");
  }
  if (!tally_.skipped.empty()) {
    warnings.push_back(
        str("The ground truth lacks {}, whose predictions are not scored, such as {}.",
            counted(tally_.skipped.size(), "image"), show(*tally_.skipped.begin())));
  }
  if (!tally_.conflicts.empty()) {
    warnings.push_back(
        str("{} arrived twice with different maps, such as {}, and only one of each counts. Give "
            "every image an id of its own, and call reset() between epochs.",
            counted(tally_.conflicts.size(), "image"), show(*tally_.conflicts.begin())));
  }
  if (const size_t count = summary.total.notes[kOriginsDifferNote]; count > 0) {
    warnings.push_back(
        str("In {}, the prediction's header has another origin than the truth's. They are compared "
            "voxel by voxel, as if it were the same.",
            counted(count, "case")));
  }
  scores.warnings.insert(scores.warnings.begin(), warnings.begin(), warnings.end());
}

}  // namespace boresight::detail
