// What the protocols that compare label maps share. They have no rows: each image's two maps are
// read, reduced to a few counts, and dropped.
#pragma once

#include "boresight/core/setting_spec.h"
#include "boresight/formats/map_files.h"
#include "boresight/image/label_files.h"
#include "boresight/metrics/protocol.h"
#include "boresight/segmentation/map_pair.h"

namespace boresight::detail {

/// The base of each such protocol's state.
struct MapState : ImageState {
  uint64_t truth_digest = 0;  ///< See digest_of_truth.
};

/// A digest, then a list of plain records.
template <typename Record>
struct MapRecords : MapState {
  std::vector<Record> records;

  void write(ByteWriter& out) const override {
    out.number(truth_digest);
    out.numbers<Record>(records);
  }
  [[nodiscard]] static std::shared_ptr<MapRecords> read(ByteReader& in, const auto& is_valid) {
    auto state = std::make_shared<MapRecords>();
    state->truth_digest = in.number<uint64_t>();
    state->records = in.numbers<Record>();
    for (const Record& record : state->records) in.require(is_valid(record));
    return state;
  }
  /// Empty for an image that was never added.
  [[nodiscard]] static std::span<const Record> of(const ImageMatches& image) {
    const auto* const state = image.state_as<MapRecords>();
    return state == nullptr ? std::span<const Record>() : state->records;
  }
};

/// Profile::notes that all of them keep. The others are each protocol's own.
inline constexpr size_t kOriginsDifferNote = 3;

class MapProtocol : public Protocol {
 public:
  /// Throws InvalidInput for the settings that are only about boxes.
  explicit MapProtocol(const Settings& settings);

  /// The files that read_truth listed. Empty if the truth comes as arrays.
  [[nodiscard]] const MapFiles& truth_files() const { return truth_files_; }
  /// Reads no map.
  [[nodiscard]] virtual MapFiles list_maps(const std::filesystem::path& path, bool is_truth,
                                           size_t threads) const;
  [[nodiscard]] virtual PngLabels png_labels() const { return PngLabels::kIndex; }
  [[nodiscard]] virtual bool takes_segments() const { return false; }
  /// Without segments: the class that a file's label stands for. Empty if it is ignored.
  [[nodiscard]] virtual std::optional<int32_t> class_of(int32_t label, bool /*is_truth*/) const {
    return label;
  }

  /// Sets the image's state, which is a MapState, and its notes. Thread-safe.
  virtual void score(const MapPair& pair, const Truth& truth, size_t threads,
                     ImageMatches& out) const = 0;
  /// Adds what a resample can do without: the table, the warnings and any arrays.
  virtual void describe(const Summary& summary, Scores& scores) const = 0;

  [[nodiscard]] Traits traits() const override { return {}; }
  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override;
  void prepare_truth(Table& truth) override;
  /// These two throw InvalidInput.
  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override;
  void prepare_detections(Table& found) const override;
  /// It leaves no state.
  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override;

 protected:
  [[nodiscard]] const Settings& settings() const { return settings_; }

 private:
  Settings settings_;
  mutable MapFiles truth_files_;
};

/// A protocol whose labels are the classes, numbered from 0.
class ClassMapProtocol : public MapProtocol {
 public:
  static constexpr int32_t kMaxClasses = 1 << 16;

  explicit ClassMapProtocol(const Settings& settings);
  /// `own`, after the settings that all of them take.
  [[nodiscard]] static std::vector<SettingSpec> settings_with(const std::vector<SettingSpec>& own);

  void prepare_truth(Table& truth) override;

 protected:
  /// The setting `classes`, or 0.
  [[nodiscard]] int32_t classes() const { return classes_; }
  [[nodiscard]] bool is_class(int32_t label) const {
    return label >= 0 && label < (classes_ > 0 ? classes_ : kMaxClasses);
  }
  /// Whether `category_ids` lets it be scored.
  [[nodiscard]] bool is_chosen(int32_t label) const;
  [[noreturn]] void fail_label(const LabelMap& map, int32_t label, std::string_view advice) const;

 private:
  int32_t classes_ = 0;
  std::vector<int32_t> chosen_;
};

/// A setting that must be a whole number within these bounds.
[[nodiscard]] int32_t whole_setting(const Settings& settings, const std::string& name,
                                    int32_t fallback, int32_t low, int32_t high);

/// The mean of each class's metric at `index`, over those for which it is defined.
[[nodiscard]] std::optional<double> mean_over_classes(std::span<const ClassScores> classes,
                                                      size_t index);

/// Empty if `whole` is 0.
[[nodiscard]] inline std::optional<double> share_of(double part, double whole) {
  return whole == 0 ? std::nullopt : std::optional(part / whole);
}

}  // namespace boresight::detail
