#include "boresight/eval/evaluator.h"

#include "boresight/eval/evaluation.h"
#include "boresight/labels/instances.h"

namespace boresight {

using detail::Evaluation;

Evaluator::Evaluator(std::unique_ptr<Evaluation> evaluation) : evaluation_(std::move(evaluation)) {}

Evaluator::Evaluator(const std::filesystem::path& ground_truth, const Settings& settings,
                     int threads)
    : Evaluator(std::make_unique<Evaluation>(ground_truth, settings, threads)) {}

Evaluator::Evaluator(const GroundTruth& ground_truth, const Settings& settings, int threads)
    : Evaluator(std::make_unique<Evaluation>(detail::Table::of(ground_truth), settings, threads)) {}

Evaluator Evaluator::for_label_maps(const Settings& settings, int threads) {
  return Evaluator(std::make_unique<Evaluation>(settings, threads));
}

Evaluator Evaluator::from_bytes(std::string_view state, int threads) {
  return Evaluator(
      std::make_unique<Evaluation>(detail::read_state(state, "the evaluator's state"), threads));
}

Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

void Evaluator::add(const Id& image_id, const Instances& found) {
  evaluation_->add(detail::table_from({&image_id, 1}, found, detail::Side::kDetections));
}

void Evaluator::add(const Detections& found) { evaluation_->add(detail::Table::of(found)); }

void Evaluator::add_label_maps(const Id& image_id, const LabelMaps& maps) {
  evaluation_->add_maps({&image_id, 1}, {&maps, 1});
}

void Evaluator::add_file(const std::filesystem::path& results) { evaluation_->add_file(results); }

void Evaluator::reset() { evaluation_->reset(); }

std::string Evaluator::to_bytes() const { return evaluation_->to_bytes(); }

void Evaluator::merge(std::string_view state) {
  evaluation_->merge(detail::read_state(state, "the state to merge"));
}

Scores Evaluator::compute(Missing missing) const { return evaluation_->compute(missing); }

Scores evaluate(const std::filesystem::path& ground_truth, const std::filesystem::path& results,
                const Settings& settings, int threads) {
  Evaluator evaluator(ground_truth, settings, threads);
  evaluator.add_file(results);
  return evaluator.compute();
}

}  // namespace boresight
