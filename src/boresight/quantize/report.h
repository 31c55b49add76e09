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
  double disagreement = 0;
  std::optional<double> drop;  ///< Of the headline metric, if the candidate was scored.
};

struct QuantizeReport {
  Target target;
  std::string runtime;
  Cpu cpu;
  size_t threads = 0;

  size_t calibration_images = 0;
  size_t trials = 0;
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
  std::vector<std::string> float_layers;        ///< For accuracy.
  std::vector<std::string> weight_only_layers;  ///< For speed.
  std::vector<std::string> warnings;

  [[nodiscard]] size_t scored() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string to_json() const;
  /// Why it did not pass.
  [[nodiscard]] std::string failure() const;
};

}  // namespace boresight::detail
