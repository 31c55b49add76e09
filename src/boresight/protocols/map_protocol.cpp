#include "boresight/protocols/map_protocol.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/sum.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

class IdleMatcher : public Matcher {
 public:
  void match(const ImageInput& /*image*/, MatchesBuilder& /*out*/) override {}
};

[[noreturn]] void fail_without_rows(const std::string& source) {
  fail(
      "{}: this protocol compares label maps, and has no boxes or instances; give it files of "
      "label maps, or arrays as `prediction` and `truth`",
      source);
}

}  // namespace

MapProtocol::MapProtocol(const Settings& settings) : settings_(settings) {
  for (const char* name : {"result_classes", "result_boxes", "normalised"}) {
    if (settings.contains(name)) fail("`{}` is for detections, not label maps; leave it out", name);
  }
}

MapFiles MapProtocol::list_maps(const std::filesystem::path& path, bool is_truth,
                                size_t /*threads*/) const {
  return list_label_maps(
      path, setting<std::string>(settings_, is_truth ? "truth_suffix" : "result_suffix"));
}

Table MapProtocol::read_truth(const std::filesystem::path& path, size_t threads) const {
  truth_files_ = list_maps(path, true, threads);
  Table table;
  table.source = truth_files_.source;
  table.warnings = truth_files_.warnings;
  for (const MapFile& file : truth_files_.files)
    table.list_image(file.id).file_name = std::filesystem::path(file.path).filename();
  return table;
}

void MapProtocol::prepare_truth(Table& truth) {
  if (truth_files_.files.empty() && !truth.images.empty()) fail_without_rows(truth.source);
}

Table MapProtocol::read_detections(const std::filesystem::path& path, const Truth& /*truth*/,
                                   size_t /*threads*/) const {
  fail_without_rows(printable(path.native()));
}

void MapProtocol::prepare_detections(Table& found) const { fail_without_rows(found.source); }

std::unique_ptr<Matcher> MapProtocol::matcher(const Truth& /*truth*/) const {
  return std::make_unique<IdleMatcher>();
}

ClassMapProtocol::ClassMapProtocol(const Settings& settings)
    : MapProtocol(settings), classes_(whole_setting(settings, "classes", 0, 1, kMaxClasses)) {
  for (const Id& id : setting<std::vector<Id>>(settings, "category_ids")) {
    const double label = parse_number(id.str(), "`category_ids`");
    if (label != std::floor(label) || std::abs(label) > kMaxClasses ||
        !is_class(static_cast<int32_t>(label)))
      fail("`category_ids` has {}, which is not among the classes; give labels", show(id));
    chosen_.push_back(static_cast<int32_t>(label));
  }
  std::ranges::sort(chosen_);
}

std::vector<SettingSpec> ClassMapProtocol::settings_with(const std::vector<SettingSpec>& own) {
  std::vector<SettingSpec> specs = {{"classes", SettingSpec::kNumber,
                                     "How many classes there are, from 0 and with any background"},
                                    {"truth_suffix", SettingSpec::kPath,
                                     "How the true files' names end, as in _gtFine_labelTrainIds"},
                                    {"result_suffix", SettingSpec::kPath,
                                     "How the predicted files' names end, as in _leftImg8bit"}};
  specs.insert(specs.end(), own.begin(), own.end());
  return specs;
}

void ClassMapProtocol::prepare_truth(Table& truth) {
  MapProtocol::prepare_truth(truth);
  for (const int32_t label : chosen_) truth.list_category(label);
}

bool ClassMapProtocol::is_chosen(int32_t label) const {
  return chosen_.empty() || std::ranges::binary_search(chosen_, label);
}

void ClassMapProtocol::fail_label(const LabelMap& map, int32_t label,
                                  std::string_view advice) const {
  fail("{}: the label {} is outside the classes, 0 to {}; {}", map.name, label,
       (classes_ > 0 ? classes_ : kMaxClasses) - 1, advice);
}

int32_t whole_setting(const Settings& settings, const std::string& name, int32_t fallback,
                      int32_t low, int32_t high) {
  if (!settings.contains(name)) return fallback;
  const auto value = setting<double>(settings, name);
  if (value != std::floor(value) || value < low || value > high)
    fail("`{}` is {}; give a whole number from {} to {}", name, value, low, high);
  return static_cast<int32_t>(value);
}

std::optional<double> mean_over_classes(std::span<const ClassScores> classes, size_t index) {
  std::vector<double> values;
  for (const ClassScores& row : classes) {
    if (const std::optional<double>& value = row.metrics[index].value) values.push_back(*value);
  }
  return share_of(pairwise_sum(values), static_cast<double>(values.size()));
}

}  // namespace boresight::detail
