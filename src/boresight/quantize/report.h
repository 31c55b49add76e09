// What quantizing did and what it cost, as a table and as JSON.
#pragma once

#include <optional>

#include "boresight/core/scores.h"
#include "boresight/quantize/target.h"

namespace boresight::detail {

struct ModelFigures {
  std::optional<Scores> scores;  ///< Only with ground truth.
  uint64_t bytes = 0;
  double latency_ms = 0;
};

struct CandidateFigures {
  size_t float_layers = 0;
  size_t weight_only_layers = 0;
  std::optional<double> disagreement;  ///< Known for every candidate that was scored or written.
  std::optional<double> drop;          ///< Of the headline metric, if the candidate was scored.
};

struct QuantizeReport {
  std::string model;  ///< As Detector::description gives it.
  Target target;
  std::string runtime;
  Cpu cpu;
  size_t threads = 0;

  size_t calibration_images = 0;
  size_t trials = 0;
  double seconds = 0;
  std::vector<CandidateFigures> candidates;
  double max_drop = 0;
  /// If not, nothing was written, and the rest describes the candidate that lost least.
  bool passed = true;
  size_t chosen = 0;
  std::filesystem::path out;

  ModelFigures before;
  ModelFigures after;
  std::string method;
  size_t layers = 0;
  std::vector<std::string> float_layers;
  std::vector<std::string> weight_only_layers;  ///< They compute in float too.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  [[nodiscard]] size_t scored() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string to_json() const;
  /// One object, to a JsonWriter or to anything with its methods.
  void write(auto& json) const;
  /// Why it did not pass.
  [[nodiscard]] std::string failure() const;
};

void QuantizeReport::write(auto& json) const {
  const auto write_figures = [&](const char* name, const ModelFigures& figures) {
    json.key(name).begin_object().key("metrics").begin_object();
    if (figures.scores) {
      for (const Metric& metric : figures.scores->metrics)
        json.key(metric.name).value(metric.value);
    }
    json.end_object().key("bytes").value(figures.bytes);
    json.key("latency_ms").value(figures.latency_ms).end_object();
  };
  json.begin_object();
  write_figures("float", before);
  write_figures("int8", after);
  json.key("passed").value(passed);
  json.key("out").value(passed ? std::optional(out.string()) : std::nullopt);
  json.key("drop").value(candidates[chosen].drop).key("max_drop").value(max_drop);
  json.key("disagreement").value(candidates[chosen].disagreement);
  json.key("method").value(method).key("layers").value(layers);
  json.key("float_layers").array(float_layers);
  json.key("weight_only_layers").array(weight_only_layers);
  json.key("calibration_images").value(calibration_images).key("trials").value(trials);
  json.key("seconds").value(seconds);
  json.key("candidates_scored").value(scored()).key("candidates").begin_array();
  for (const CandidateFigures& candidate : candidates) {
    json.begin_object().key("float_layers").value(candidate.float_layers);
    json.key("weight_only_layers").value(candidate.weight_only_layers);
    json.key("disagreement").value(candidate.disagreement);
    json.key("drop").value(candidate.drop).end_object();
  }
  json.end_array().key("backend").value(target.backend).key("device").value(target.device);
  json.key("runtime").value(runtime).key("threads").value(threads);
  json.key("cpu").begin_object().key("name").value(cpu.name);
  json.key("features").array(cpu.features).end_object();
  json.key("model").value(model).key("notes").array(notes);
  json.key("warnings").array(warnings).end_object();
}

}  // namespace boresight::detail
