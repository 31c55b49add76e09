// Scores a model's arrays with the installed library; or two files, given as `score GT DT`.
#include <boresight/compat/mmdet.h>
#include <boresight/eval/evaluator.h>

#include <iostream>

namespace {

boresight::Scores score_arrays() {
  const std::vector<double> objects = {10, 10, 60, 60, 100, 20, 140, 90};
  const std::vector<boresight::Id> categories = {17, 18};
  boresight::GroundTruth truth({{17, "cat"}, {18, "dog"}});
  truth.add({.id = 1}, {.boxes_xyxy = objects, .category_ids = categories});

  // An array for each class, with rows of x1, y1, x2, y2, score.
  const std::vector<double> cats = {10, 10, 60, 60, 0.9};
  const std::vector<double> dogs = {0, 0, 30, 30, 0.8, 100, 20, 140, 90, 0.7};
  boresight::Detections found;
  boresight::mmdet::add(found, 1, {{cats}, {dogs}}, {.category_ids = categories});

  boresight::Evaluator evaluator(truth);
  evaluator.add(found);
  return evaluator.compute();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto scores = argc == 3 ? boresight::evaluate(argv[1], argv[2]) : score_arrays();
    for (const std::string& warning : scores.warnings) std::cerr << warning << '\n';
    std::cout << "AP " << scores["AP"].value_or(-1) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
