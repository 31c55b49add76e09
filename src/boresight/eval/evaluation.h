// The inside of an Evaluator.
#pragma once

#include <mutex>
#include <optional>

#include "boresight/eval/evaluator.h"
#include "boresight/eval/intake.h"
#include "boresight/eval/state.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {

class MapProtocol;
struct MapPair;

/// Every `count`-th image in order of id, from the `index`-th on.
struct Shard {
  size_t index = 0;
  size_t count = 1;
};

class Evaluation {
 public:
  Evaluation(const std::filesystem::path& truth, const Settings& settings, int threads);
  Evaluation(Table truth, const Settings& settings, int threads);
  Evaluation(State state, int threads);
  /// For label maps whose truth comes with each prediction.
  Evaluation(const Settings& settings, int threads);

  [[nodiscard]] static Evaluation& of(const Evaluator& evaluator) { return *evaluator.evaluation_; }

  /// Matches the table's images. With a shard: that shard's images, whether the table has them or
  /// not.
  void add(Table found, std::optional<Shard> shard = {});
  /// All of the tables, or if one is refused, none.
  void add(std::vector<Table> tables);
  void add_file(const std::filesystem::path& results, Shard shard = {});
  /// An id for each. All of them, or if one is refused, none.
  void add_maps(std::span<const Id> ids, std::span<const LabelMaps> maps);
  void reset();
  [[nodiscard]] std::string to_bytes();
  void merge(State state);
  [[nodiscard]] Scores compute(Missing missing);

  /// Every scored image's matches in order of id, valid until the next reset.
  [[nodiscard]] std::vector<const ImageMatches*> matches(Missing missing);
  /// The ids, in order, of those among them that the ground truth lacks.
  [[nodiscard]] std::vector<Id> unknown_images();

  [[nodiscard]] const Protocol& protocol() const { return *protocol_; }
  /// Null unless the protocol compares label maps.
  [[nodiscard]] const MapProtocol* map_protocol() const;
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Catalog& catalog() const { return header_.catalog; }
  /// Throws InvalidInput if this came from bytes.
  [[nodiscard]] const Truth& truth() const;
  [[nodiscard]] bool has_truth() const { return truth_.has_value(); }
  /// Holds off other threads' changes while the caller reads the matches.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }
  [[nodiscard]] size_t threads() const { return threads_; }

 private:
  // One thread's buffers, and the matches that it made.
  struct Worker {
    std::unique_ptr<Matcher> matcher;
    std::optional<MatchesBuilder> builder;
    std::vector<uint32_t> by_score;
    Arena arena;
  };

  Evaluation(const ProtocolSpec& spec, const Settings& settings, int threads);
  void set_truth(Table table);
  /// The table's images that are in the shard. `found` comes back completed.
  [[nodiscard]] Tally match_table(Table& found, Shard shard, std::span<Worker> workers);
  /// Matches the file as it is read. Empty if it must be read whole.
  [[nodiscard]] std::optional<Tally> match_stream(const std::filesystem::path& results, Shard shard);
  /// Gives the shard's other images no detections.
  void cover(Shard shard, Tally& tally);
  /// `image` is one of the intake's, or kNone for no detections.
  [[nodiscard]] ImageMatches match_image(const Intake& intake, uint32_t image, uint32_t slot,
                                         Worker& worker);
  /// The slots that were never added. Each then has an entry in `blanks_`.
  std::vector<uint32_t> absent_slots();
  [[nodiscard]] const StateHeader& header();

  // For label maps, in map_evaluation.cpp.
  void expect_true_arrays();
  void add_map_files(const std::filesystem::path& results, Shard shard);
  [[nodiscard]] ImageMatches score_maps(const MapPair& pair, uint32_t slot) const;
  void describe_maps(const Summary& summary, Missing missing, Scores& scores) const;

  Settings settings_;
  std::unique_ptr<Protocol> protocol_;
  Protocol::Traits traits_;
  size_t threads_;
  std::optional<Truth> truth_;

  std::recursive_mutex mutex_;  // Guards all below.
  StateHeader header_;
  Tally tally_;
  std::map<uint32_t, ImageMatches> blanks_;
  std::vector<Worker> workers_;
};

}  // namespace boresight::detail
