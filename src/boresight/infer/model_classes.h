// Which category each of a model's classes is.
#pragma once

#include "boresight/infer/metadata.h"
#include "boresight/infer/predict.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

class ModelClasses {
 public:
  /// As PredictOptions::categories says. `truth` may be null, and must outlive this. What was
  /// decided, and any doubts, are added to the notes and warnings of `result`.
  ModelClasses(const ModelFacts& model, const PredictOptions& options, const Table* truth,
               Table& result);

  /// Empty if each class's id is its index, and the model has no names.
  [[nodiscard]] const std::vector<Category>& known() const { return known_; }
  /// Throws InvalidInput for an index past those that are known.
  [[nodiscard]] Category operator[](int64_t index) const;
  /// Throws InvalidInput unless there is a category for each of the model's classes, and no more.
  void check_count(size_t classes) const;
  /// Without the model's own classes that the ground truth lacks, of which a note tells.
  [[nodiscard]] Detections to_score(const Detections& found) const;

 private:
  void pair_by_name(std::vector<std::string>& warnings);
  [[nodiscard]] bool pair_by_own_names(const ModelFacts& model, Table& result);
  [[nodiscard]] bool pair_by_id(const ModelFacts& model, Table& result);
  void pair_by_order(Table& result);

  const Table* truth_;
  std::vector<Category> known_;
  std::string origin_ = "it was given";  // For messages.
  bool may_have_others_ = false;         // Than the ground truth's.
};

}  // namespace boresight::detail
