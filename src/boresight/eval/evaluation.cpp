#include "boresight/eval/evaluation.h"

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/eval/explain.h"
#include "boresight/formats/yolo.h"
#include "boresight/io/archive.h"

namespace boresight::detail {
namespace {

void extend(std::vector<std::string>& warnings, const auto& more) {
  warnings.insert(warnings.end(), more.begin(), more.end());
}

}  // namespace

Evaluation::Evaluation(const ProtocolSpec& spec, const Settings& settings, int threads)
    : settings_(check_settings(settings, spec.settings, spec.name)),
      protocol_(spec.make(settings_)),
      traits_(protocol_->traits()),
      threads_(thread_count(threads)),
      workers_(threads_) {
  settings_.insert_or_assign("protocol", spec.name);
  header_.settings = settings_;
  header_.state_version = traits_.state_version;
  for (const SettingSpec& declared : spec.settings) {
    if (declared.kind == SettingSpec::kPath) header_.settings.erase(declared.name);
  }
  if (map_protocol() != nullptr) settings_.erase("iou_type");  // There it names no kind of shape.
}

Evaluation::Evaluation(const std::filesystem::path& truth, const Settings& settings, int threads)
    : Evaluation(choose_protocol(settings, truth), settings, threads) {
  refuse_archive(truth);
  set_truth(protocol_->read_truth(truth, threads_));
}

Evaluation::Evaluation(Table truth, const Settings& settings, int threads)
    : Evaluation(choose_protocol(settings), settings, threads) {
  set_truth(std::move(truth));
}

Evaluation::Evaluation(State state, int threads)
    : Evaluation(choose_protocol(state.header.settings), state.header.settings, threads) {
  if (map_protocol() != nullptr && state.header.catalog.images.empty()) expect_true_arrays();
  header_ = std::move(state.header);
  tally_ = std::move(state.tally);
  blanks_ = std::move(state.blanks);
}

void Evaluation::set_truth(Table table) {
  if (shape_kind(settings_).column == ShapeColumn::kKeypoints) size_yolo_poses(table);
  protocol_->prepare_truth(table);
  truth_.emplace(std::move(table), settings_, threads_);
  header_.catalog = truth_->catalog;
  extend(header_.catalog.warnings, protocol_->check(*truth_));
  extend(header_.catalog.warnings, explain_truth(*truth_, settings_));
}

const Truth& Evaluation::truth() const {
  if (!truth_)
    fail(
        "this evaluator came from bytes, which hold no ground truth; make one from the ground "
        "truth, and merge the bytes into it");
  return *truth_;
}

ImageMatches Evaluation::match_image(const Intake& intake, uint32_t image, uint32_t slot,
                                     Worker& worker) {
  const ImageInput input = intake.input(*truth_, image, slot, worker.by_score);
  // A matcher that throws may be in any state, so it is kept only if it returns.
  std::unique_ptr<Matcher> matcher = std::move(worker.matcher);
  if (!matcher) {
    matcher = protocol_->matcher(*truth_);
    worker.builder.emplace(words_for(traits_.lanes));
  }
  profile_detections(input, worker.builder->profile);
  matcher->match(input, *worker.builder);
  worker.matcher = std::move(matcher);
  return worker.builder->finish(slot, worker.arena);
}

Tally Evaluation::match_table(Table& found, Shard shard, std::span<Worker> workers) {
  protocol_->prepare_detections(found);
  Tally tally;
  Intake intake(std::move(found), truth(), traits_, settings_, workers.size(), tally);
  std::vector<uint32_t> images;
  for (uint32_t image = 0; image < intake.image_slot.size(); ++image) {
    const uint32_t slot = intake.image_slot[image];
    if (slot != kSlotLeftOut && (slot == kNone ? 0 : slot % shard.count) == shard.index)
      images.push_back(image);
  }
  std::vector<ImageMatches> matches(images.size());
  parallel_for(images.size(), workers.size(), [&](size_t i, size_t worker) {
    if (i + 1 < images.size()) truth_->prefetch(intake.image_slot[images[i + 1]]);
    matches[i] = match_image(intake, images[i], intake.image_slot[images[i]], workers[worker]);
  });
  for (size_t i = 0; i < images.size(); ++i)
    tally.images.emplace_hint(tally.images.end(), intake.table.image_ids[images[i]],
                              std::move(matches[i]));
  found = std::move(intake.table);
  return tally;
}

void Evaluation::cover(Shard shard, Tally& tally) {
  const Intake nothing(Table(), truth(), traits_, settings_, 1, tally);
  auto added = tally.images.begin();
  for (size_t slot = shard.index; slot < catalog().images.size(); slot += shard.count) {
    const Id& id = catalog().images[slot];
    while (added != tally.images.end() && added->first < id) ++added;
    if (added == tally.images.end() || added->first != id)
      tally.images.emplace_hint(added, id, match_image(nothing, kNone, slot, workers_[0]));
  }
}

void Evaluation::add(Table found, std::optional<Shard> shard) {
  const std::scoped_lock lock(mutex_);
  Tally tally = match_table(found, shard.value_or(Shard()), workers_);
  if (shard) cover(*shard, tally);
  tally_.absorb(std::move(tally));
}

void Evaluation::add(std::vector<Table> tables) {
  const std::scoped_lock lock(mutex_);
  Tally tally;
  for (Table& table : tables) tally.absorb(match_table(table, {}, workers_));
  tally_.absorb(std::move(tally));
}

std::optional<Tally> Evaluation::match_stream(const std::filesystem::path& results, Shard shard) {
  // A piece is matched on the thread that brings it, by whichever worker is free.
  std::vector<Tally> tallies(threads_);
  std::vector<std::mutex> busy(threads_);
  const auto take = [&](Table& piece) {
    thread_local size_t usual = 0;
    std::unique_lock<std::mutex> lock;
    for (; !(lock = std::unique_lock(busy[usual % threads_], std::try_to_lock)); ++usual) continue;
    const size_t worker = usual % threads_;
    tallies[worker].absorb(match_table(piece, shard, {&workers_[worker], 1}));
  };
  try {
    if (!protocol_->stream_detections(results, truth(), threads_, take)) return std::nullopt;
  } catch (const InvalidInput&) {
    return std::nullopt;  // A piece cannot number its records. Read whole, the file gives the real error.
  }
  for (size_t step = 1; step < threads_; step *= 2) {
    parallel_for((threads_ + step - 1) / (2 * step), threads_, [&](size_t pair, size_t) {
      tallies[2 * step * pair].absorb(std::move(tallies[2 * step * pair + step]));
    });
  }
  return std::move(tallies[0]);
}

void Evaluation::add_file(const std::filesystem::path& results, Shard shard) {
  if (map_protocol() != nullptr) return add_map_files(results, shard);
  const std::scoped_lock lock(mutex_);
  refuse_archive(results);
  std::optional<Tally> tally = match_stream(results, shard);
  if (!tally) return add(protocol_->read_detections(results, truth(), threads_), shard);
  cover(shard, *tally);
  tally_.absorb(std::move(*tally));
}

void Evaluation::reset() {
  const std::scoped_lock lock(mutex_);
  (void)truth();
  tally_ = {};
  blanks_.clear();
  for (Worker& worker : workers_) worker.arena.recycle();
}

std::vector<uint32_t> Evaluation::absent_slots() {
  std::vector<uint32_t> absent;
  std::optional<Intake> nothing;
  auto added = tally_.images.begin();
  for (uint32_t slot = 0; slot < catalog().images.size(); ++slot) {
    const Id& id = catalog().images[slot];
    while (added != tally_.images.end() && added->first < id) ++added;
    if (added != tally_.images.end() && added->first == id) continue;
    absent.push_back(slot);
    if (blanks_.contains(slot)) continue;
    if (!nothing) nothing.emplace(Table(), truth(), traits_, settings_, 1, tally_);
    blanks_.emplace(slot, match_image(*nothing, kNone, slot, workers_[0]));
  }
  return absent;
}

const StateHeader& Evaluation::header() {
  if (truth_ && header_.fingerprint == 0) header_.fingerprint = fingerprint_of(*truth_);
  return header_;
}

std::string Evaluation::to_bytes() {
  const std::scoped_lock lock(mutex_);
  std::map<uint32_t, ImageMatches> blanks;
  for (const uint32_t slot : absent_slots()) blanks.emplace(slot, blanks_.at(slot));
  return write_state(header(), tally_, blanks);
}

void Evaluation::merge(State state) {
  const std::scoped_lock lock(mutex_);
  for (const Settings* side : {&header_.settings, &state.header.settings}) {
    for (const auto& entry : *side) {
      const Settings& other = side == &header_.settings ? state.header.settings : header_.settings;
      if (other.contains(entry.first) && other.at(entry.first) == entry.second) continue;
      fail("{}: it was scored with another `{}`; give every shard the same settings", state.source,
           printable(entry.first));
    }
  }
  if (state.header.fingerprint != header().fingerprint ||
      state.header.catalog.categories.size() != catalog().categories.size()) {
    fail("{}: it was scored against other ground truth; give every shard the same", state.source);
  }
  tally_.absorb(std::move(state.tally));
}

std::vector<const ImageMatches*> Evaluation::matches(Missing missing) {
  const std::scoped_lock lock(mutex_);
  if (map_protocol() != nullptr && missing == Missing::kWarn) missing = Missing::kSkip;
  if (map_protocol() != nullptr && missing == Missing::kEmpty) missing = Missing::kError;
  const std::vector<uint32_t> absent =
      missing == Missing::kSkip ? std::vector<uint32_t>() : absent_slots();
  if (!absent.empty() && missing == Missing::kError) {
    fail(
        "{} of the ground truth's {} are missing, such as image {}; add every image, those without "
        "detections too, and merge every shard",
        absent.size(), counted(catalog().images.size(), "image"),
        show(catalog().images[absent[0]]));
  }
  std::vector<const ImageMatches*> images;
  auto next = absent.begin();
  for (const auto& [id, added] : tally_.images) {
    for (; next != absent.end() && catalog().images[*next] < id; ++next)
      images.push_back(&blanks_.at(*next));
    images.push_back(&added);
  }
  for (; next != absent.end(); ++next) images.push_back(&blanks_.at(*next));
  return images;
}

std::vector<Id> Evaluation::unknown_images() {
  const std::scoped_lock lock(mutex_);
  std::vector<Id> ids;
  for (const auto& [id, image] : tally_.images) {
    if (image.slot == kNone) ids.push_back(id);
  }
  return ids;
}

Scores Evaluation::compute(Missing missing) {
  const std::scoped_lock lock(mutex_);
  const std::vector<const ImageMatches*> images = matches(missing);
  const Summary summary{catalog(), images, total_profile(images), threads_};
  Scores scores = protocol_->summarize(summary);
  scores.protocol = setting<std::string>(settings_, "protocol");
  if (map_protocol() != nullptr) {
    describe_maps(summary, missing, scores);
    return scores;
  }

  std::vector<std::string> warnings = catalog().warnings;
  extend(warnings, tally_.warnings);
  if (const size_t absent = images.size() - tally_.images.size();
      absent > 0 && missing == Missing::kWarn) {
    warnings.push_back(
        str("{} of the ground truth's {} were never added, and count as having no detections. Add "
            "them, even if empty, "
            "or compute with missing=\"skip\".",
            absent, counted(catalog().images.size(), "image")));
  } else if (absent == 0) {
    extend(warnings, explain_coverage(summary));
  }
  extend(warnings, explain(summary, tally_, scores.metrics.front()));
  extend(warnings, scores.warnings);
  scores.warnings = std::move(warnings);
  if (truth_) extend(scores.notes, truth_->table.notes);
  for (const std::string& note : tally_.notes) {
    if (std::ranges::count(scores.notes, note) == 0) scores.notes.push_back(note);
  }
  return scores;
}

}  // namespace boresight::detail
