#include "bindings/annotations.h"
#include "bindings/label_maps.h"
#include "bindings/pieces.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"

namespace boresight::python {
namespace {

using detail::Evaluation;
using detail::Table;
using Path = std::filesystem::path;

Evaluator make_evaluator(nb::handle ground_truth, int threads, const nb::kwargs& keywords) {
  const auto source = path_or<GroundTruth>(ground_truth, "ground_truth", "a GroundTruth");
  const Settings settings = to_settings(keywords);
  const Unlocked unlocked;
  return std::visit([&](const auto& truth) { return Evaluator(truth, settings, threads); }, source);
}

nb::bytes state_of(const Evaluator& self) {
  const std::string state = (Unlocked(), self.to_bytes());
  return nb::bytes(state.data(), state.size());
}

std::string_view view_of(const nb::bytes& state) { return {state.c_str(), state.size()}; }

}  // namespace

void bind_eval(nb::module_& module) {
  nb::class_<Evaluator> evaluator(
      module, "Evaluator",
      "Matches detections as they are added. Order, sharding and threads never change the scores,\n"
      "and an image that arrives twice counts once.");
  evaluator.def(
      "add",
      [](Evaluator& self, const Detections& found) {
        const Detections frozen = snapshot(found);
        const Unlocked unlocked;
        self.add(frozen);
      },
      "detections"_a);
  def_add<Evaluator>(
      evaluator,
      [](Evaluator& self, std::vector<Table> tables) {
        const Unlocked unlocked;
        Evaluation::of(self).add(std::move(tables));
      },
      add_in_pieces);
  evaluator
      .def(
          "__init__",
          [](Evaluator* self, nb::handle ground_truth, int threads, const nb::kwargs& settings) {
            new (self) Evaluator(make_evaluator(ground_truth, threads, settings));
          },
          "ground_truth"_a, nb::kw_only(), "threads"_a = 0, "settings"_a,
          nb::sig("def __init__(self, ground_truth: str | os.PathLike[str] | GroundTruth, *, "
                  "threads: int = 0, **settings: object) -> None"),
          "The settings are the flags of `boresight eval`, such as iou_type=\"segm\".")
      .def("add_file", &Evaluator::add_file, "results"_a, ReleaseGil(),
           "Add a file or folder of results. An image that it does not mention has no detections.")
      .def("reset", &Evaluator::reset, ReleaseGil(),
           "Forget the detections and keep the ground truth.")
      .def(
          "compute",
          [](const Evaluator& self, const std::string& missing) {
            return self.compute(to_missing(missing));
          },
          nb::kw_only(), "missing"_a = "warn", ReleaseGil(),
          "The scores so far. Images never added count as having no detections, with a warning\n"
          "(\"warn\") or without (\"empty\"); or are left out (\"skip\"); or are an \"error\".")
      .def("to_bytes", state_of, "The matches so far, for `merge` or `from_bytes`.")
      .def(
          "merge",
          [](Evaluator& self, const nb::bytes& state) {
            const std::string_view bytes = view_of(state);
            const Unlocked unlocked;
            self.merge(bytes);
          },
          "state"_a, "Take in the matches of an evaluator with the same ground truth and settings.")
      .def(
          "merge", [](Evaluator& self, const Evaluator& other) { self.merge(other.to_bytes()); },
          "state"_a, ReleaseGil())
      .def_static(
          "from_bytes",
          [](const nb::bytes& state, int threads) {
            const std::string_view bytes = view_of(state);
            const Unlocked unlocked;
            return Evaluator::from_bytes(bytes, threads);
          },
          "state"_a, nb::kw_only(), "threads"_a = 0,
          "An evaluator that can merge and compute, but not add: the bytes hold no ground truth.")
      .def("__getstate__", state_of)
      .def("__setstate__", [](Evaluator& self, const nb::bytes& state) {
        new (&self) Evaluator(Evaluator::from_bytes(view_of(state)));
      });

  def_label_maps(evaluator);

  module.def(
      "evaluate",
      [](nb::handle ground_truth, nb::handle results, int threads, const nb::kwargs& settings) {
        const auto found = path_or<Detections>(results, "results", "Detections");
        Evaluator made = make_evaluator(ground_truth, threads, settings);
        const Unlocked unlocked;
        if (const Path* path = std::get_if<Path>(&found)) {
          made.add_file(*path);
        } else {
          made.add(std::get<Detections>(found));
        }
        return made.compute(Missing::kEmpty);
      },
      "ground_truth"_a, "results"_a, nb::kw_only(), "threads"_a = 0, "settings"_a,
      nb::sig("def evaluate(ground_truth: str | os.PathLike[str] | GroundTruth, results: str | "
              "os.PathLike[str] | Detections, *, threads: int = 0, **settings: object) -> Scores"),
      "Score results. The settings are the flags of `boresight eval`, such as iou_type=\"segm\".");
}

}  // namespace boresight::python
