#include "boresight/train/state.h"

#include <array>
#include <cmath>

#include "boresight/checkpoint/json.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr int kRunStateVersion = 1;

void write_sums(JsonWriter& json, const ValueSums& totals) {
  json.begin_object();
  for (const ValueSums::Sum& sum : totals.sums)
    json.key(sum.name).array(std::array{sum.total, sum.weight});
  json.end_object();
}

// JsonWriter writes NaN as null.
double number_or_nan(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

ValueSums read_sums(const Json& object) {
  ValueSums totals;
  for (const auto& [name, sum] : object.items()) {
    totals.sums.push_back({name, number_or_nan(sum.at(0)), number_or_nan(sum.at(1))});
  }
  return totals;
}

void write_best(JsonWriter& json, const BestScore& best, bool with_direction) {
  json.begin_object().key("name").value(best.name).key("value").value(best.value);
  json.key("step").value(best.step).key("epoch").value(best.epoch);
  if (with_direction) json.key("higher_is_better").value(best.higher_is_better);
  json.end_object();
}

BestScore read_best(const Json& best) {
  return {best.at("name").get<std::string>(), number_or_nan(best.at("value")),
          count_at(best, "step"), count_at(best, "epoch"), best.value("higher_is_better", true)};
}

Progress read_progress(const Json& object) {
  Progress progress{count_at(object, "epoch"),         count_at(object, "step"),
                    count_at(object, "step_in_epoch"), count_at(object, "steps_per_epoch"),
                    count_at(object, "total_epochs"),  count_at(object, "total_steps")};
  if (!object.at("best").is_null()) progress.best = read_best(object.at("best"));
  for (const Json& best : object.value("bests", Json::array())) {
    progress.bests.push_back(read_best(best));
  }
  return progress;
}

}  // namespace

void write_progress(JsonWriter& json, const Progress& progress) {
  json.key("epoch").value(progress.epoch).key("step").value(progress.step);
  json.key("step_in_epoch").value(progress.step_in_epoch);
  json.key("steps_per_epoch").value(progress.steps_per_epoch);
  json.key("total_epochs").value(progress.total_epochs);
  json.key("total_steps").value(progress.total_steps).key("best");
  if (progress.best) {
    write_best(json, *progress.best, !progress.bests.empty());
  } else {
    json.raw("null");
  }
  json.key("bests").begin_array();
  for (const BestScore& best : progress.bests) write_best(json, best, true);
  json.end_array();
}

std::pair<Progress, std::string> read_progress_and_status(std::string_view text,
                                                          const std::string& source) {
  std::pair<Progress, std::string> result;
  read_json(text, source, [&](const Json& json) {
    result = {read_progress(json), json.at("status").get<std::string>()};
  });
  return result;
}

void require_json_object(std::string_view text, const std::string& source) {
  const auto check = [&](const Json& json) {
    if (!json.is_object()) fail("{}: the JSON should be an object", source);
  };
  read_json(text, source, check,
            [](int depth, auto /*event*/, auto& /*value*/) { return depth == 0; });
}

std::string RunState::to_json() const {
  JsonWriter json;
  json.begin_object().key("version").value(kRunStateVersion).key("id").value(id);
  write_progress(json, progress);
  json.key("world_size").value(world_size).key("stopped_early").value(stopped_early);
  json.key("out_of_patience").value(out_of_patience);
  json.key("evaluation_due").value(evaluation_due).key("evaluated_step");
  json.value(evaluated_step < 0 ? std::nullopt : std::optional(evaluated_step));
  json.key("logged_step").value(logged_step).key("last_gain").value(last_gain);
  json.key("evaluations_without_gain").value(evaluations_without_gain);
  write_sums(json.key("unlogged_sums"), unlogged);
  write_sums(json.key("epoch_sums"), epoch);
  json.key("logs").begin_object();
  for (const auto& [name, mark] : marks) json.key(name).value(mark);
  return json.end_object().key("config").value(config).end_object().take();
}

RunState RunState::from_json(std::string_view text, const std::string& source) {
  RunState state;
  read_json(text, source, [&](const Json& json) {
    if (count_at(json, "version") != kRunStateVersion) {
      fail("{}: format version {} needs a newer Boresight than {}", source,
           count_at(json, "version"), version());
    }
    state = {.id = json.at("id").get<std::string>(),
             .config = json.at("config").get<std::string>(),
             .world_size = count_at(json, "world_size"),
             .progress = read_progress(json),
             .stopped_early = json.at("stopped_early").get<bool>(),
             .out_of_patience = json.value("out_of_patience", false),
             .evaluation_due = json.at("evaluation_due").get<bool>(),
             .logged_step = count_at(json, "logged_step"),
             .evaluations_without_gain = count_at(json, "evaluations_without_gain"),
             .unlogged = read_sums(json.at("unlogged_sums")),
             .epoch = read_sums(json.at("epoch_sums"))};
    if (!json.at("evaluated_step").is_null()) {
      state.evaluated_step = count_at(json, "evaluated_step");
    }
    if (!json.at("last_gain").is_null()) state.last_gain = json.at("last_gain").get<double>();
    for (const auto& [name, mark] : json.at("logs").items()) {
      state.marks[name] = as_count(mark, name);
    }
  });
  return state;
}

}  // namespace boresight::detail
