// Which category each of a model's classes is.
#pragma once

#include "boresight/infer/predict.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

class ModelClasses {
 public:
  /// As PredictOptions::categories says. `truth` may be null. Doubts are added to `warnings`.
  ModelClasses(const PredictOptions& options, const Table* truth,
               std::vector<std::string>& warnings);

  /// Empty if each class's id is its index, and it has no name.
  [[nodiscard]] const std::vector<Category>& known() const { return known_; }
  [[nodiscard]] Category operator[](int64_t index) const {
    return index < std::ssize(known_) ? known_[index] : Category{index};
  }
  /// Throws InvalidInput unless there is a category for each of the model's classes, and no more.
  void check_count(size_t classes) const;

 private:
  void pair_by_name(const Table& truth, std::vector<std::string>& warnings);

  std::vector<Category> known_;
  std::string origin_ = "it was given";  // For messages.
};

}  // namespace boresight::detail
