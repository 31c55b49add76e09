#include "boresight/train/state.h"

#include <array>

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

ValueSums read_sums(const JsonValue& object, const std::string& source) {
  ValueSums totals;
  for (const JsonValue& sum : object.members()) {
    if (sum.items().size() != 2) fail("{}: {} should be two numbers", source, quote(sum.key()));
    totals.sums.push_back({sum.key(), sum.items()[0].number(), sum.items()[1].number()});
  }
  return totals;
}

}  // namespace

bool RunState::judge(const std::string& name, std::optional<double> score, bool higher_is_better,
                     const RunOptions& options) {
  std::optional<BestScore>& best = progress.best;
  if (best && best->name != name) {  // Another metric's values say nothing about this one's.
    best.reset();
    last_gain.reset();
  }
  const auto gain_over = [&](double old) { return higher_is_better ? *score - old : old - *score; };
  if (score && (!last_gain || gain_over(*last_gain) > options.min_delta)) {
    last_gain = score;
    evaluations_without_gain = 0;
  } else {
    ++evaluations_without_gain;
  }
  if (!score || (best && gain_over(best->value) <= 0)) return false;
  best = {name, *score, progress.step, progress.epoch};
  return true;
}

void write_progress(JsonWriter& json, const Progress& progress) {
  json.key("epoch").value(progress.epoch).key("step").value(progress.step);
  json.key("step_in_epoch").value(progress.step_in_epoch);
  json.key("steps_per_epoch").value(progress.steps_per_epoch);
  json.key("total_epochs").value(progress.total_epochs);
  json.key("total_steps").value(progress.total_steps).key("best");
  if (const auto& best = progress.best) {
    json.begin_object().key("name").value(best->name).key("value").value(best->value);
    json.key("step").value(best->step).key("epoch").value(best->epoch).end_object();
  } else {
    json.raw("null");
  }
}

Progress read_progress(const JsonValue& object) {
  Progress progress{object["epoch"].count(),         object["step"].count(),
                    object["step_in_epoch"].count(), object["steps_per_epoch"].count(),
                    object["total_epochs"].count(),  object["total_steps"].count()};
  if (const JsonValue& best = object["best"]; !best.is_null()) {
    progress.best = {best["name"].text(), best["value"].number(), best["step"].count(),
                     best["epoch"].count()};
  }
  return progress;
}

std::string RunState::to_json() const {
  JsonWriter json;
  json.begin_object().key("version").value(kRunStateVersion).key("id").value(id);
  write_progress(json, progress);
  json.key("world_size").value(world_size).key("stopped_early").value(stopped_early);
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
  const JsonValue json = JsonValue::parse(text, source);
  if (json["version"].count() != kRunStateVersion) {
    fail("{}: format version {} needs a newer Boresight than {}", source, json["version"].count(),
         version());
  }
  RunState state{.id = json["id"].text(),
                 .config = json["config"].text(),
                 .world_size = json["world_size"].count(),
                 .progress = read_progress(json),
                 .stopped_early = json["stopped_early"].flag(),
                 .evaluation_due = json["evaluation_due"].flag(),
                 .logged_step = json["logged_step"].count(),
                 .evaluations_without_gain = json["evaluations_without_gain"].count(),
                 .unlogged = read_sums(json["unlogged_sums"], source),
                 .epoch = read_sums(json["epoch_sums"], source)};
  if (!json["evaluated_step"].is_null()) state.evaluated_step = json["evaluated_step"].count();
  if (!json["last_gain"].is_null()) state.last_gain = json["last_gain"].number();
  for (const JsonValue& mark : json["logs"].members()) state.marks[mark.key()] = mark.count();
  return state;
}

}  // namespace boresight::detail
