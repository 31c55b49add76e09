// Run, and the adapters through which it calls Python's hooks.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "bindings/communicator.h"
#include "bindings/parts.h"
#include "bindings/pixels.h"
#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/train/rank_metrics.h"
#include "boresight/train/run.h"

namespace boresight::python {
namespace {

// Bit N of `kinds` admits the Nth Event::Kind, and likewise `modes`.
class PythonHook : public Hook {
 public:
  PythonHook(nb::handle function, unsigned kinds, unsigned modes, bool is_sink)
      : function_(hold(function)), kinds_(kinds), modes_(modes), is_sink_(is_sink) {}

  Due on(const Event& event) override {
    if ((kinds_ >> static_cast<int>(event.kind) & modes_ >> static_cast<int>(event.mode) & 1) ==
        0) {
      return {};
    }
    const Locked locked;
    try {
      const nb::object result = (*function_)(nb::cast(event, nb::rv_policy::copy));
      return nb::isinstance<Due>(result) ? nb::cast<Due>(result) : Due();
    } catch (const nb::python_error& error) {
      if (is_sink_ && error.matches(PyExc_Exception)) throw Error(error.what());
      throw;
    }
  }

 private:
  std::shared_ptr<nb::object> function_;
  unsigned kinds_;
  unsigned modes_;
  bool is_sink_;
};

double scalar_from(nb::handle value, const std::string& name) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  try {
    // item() first, since float() warns about a tensor that has gradients.
    const nb::object number = nb::hasattr(value, "item") ? value.attr("item")() : nb::borrow(value);
    if (double result = 0; nb::try_cast(number, result)) return result;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    detail::fail("{} must be one number: {}", detail::quote(name), nb::str(error.value()).c_str());
  }
  detail::fail("{} must be one number, not a {}", detail::quote(name),
               nb::inst_name(value).c_str());
}

std::vector<Scalar> scalars_from(nb::handle values) {
  std::vector<Scalar> scalars;
  if (values.is_none()) return scalars;
  if (!PyDict_Check(values.ptr()) && !nb::hasattr(values, "keys")) {
    detail::fail(R"(give the values by name, as in {{"loss": loss}})");
  }
  const nb::dict named = PyDict_Check(values.ptr())
                             ? nb::borrow<nb::dict>(values)
                             : nb::borrow<nb::dict>(nb::handle(nb::dict().type())(values));
  for (const auto& [key, value] : named) {
    std::string name = nb::str(key).c_str();
    // An array has a value for each class. For "loss" it can only be a loss that was not reduced.
    if (!PyFloat_Check(value.ptr()) && name != "loss" &&
        nb::getattr(value, "ndim", nb::none()).equal(nb::int_(1)) && nb::len(value) > 1) {
      size_t index = 0;
      for (const nb::handle item : value.attr("tolist")()) {
        scalars.push_back({detail::str("{}/{}", name, index++), scalar_from(item, name)});
      }
      continue;
    }
    const double number = scalar_from(value, name);
    scalars.push_back({std::move(name), number});
  }
  return scalars;
}

void bind_run_options(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_rw("epochs", &RunOptions::epochs)
      .def_rw("steps", &RunOptions::steps)
      .def_rw("log_every", &RunOptions::log_every)
      .def_rw("evaluate", &RunOptions::evaluate)
      .def_rw("save", &RunOptions::save)
      .def_rw("keep", &RunOptions::keep)
      .def_rw("best", &RunOptions::best)
      .def_rw("higher_is_better", &RunOptions::higher_is_better)
      .def_rw("patience", &RunOptions::patience)
      .def_rw("min_delta", &RunOptions::min_delta)
      .def_rw("config", &RunOptions::config)
      .def_rw("history", &RunOptions::history)
      .def_rw("tensorboard", &RunOptions::tensorboard)
      .def_rw("visualdl", &RunOptions::visualdl)
      .def_rw("console", &RunOptions::console)
      .def_rw("terminal", &RunOptions::terminal)
      .def(
          "_add_best",
          [](RunOptions& self, const std::string& name, std::optional<bool> higher) {
            self.more_bests.push_back({name, higher});
          },
          "name"_a, "higher_is_better"_a.none());
}

void construct_run(Run* self, const std::filesystem::path& folder, RunOptions options,
                   nb::handle communicator, nb::handle print) {
  options.print = [function = hold(print)](std::string_view text) {
    const Locked locked;
    try {
      (*function)(from_id(std::string(text)));
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_Exception)) throw Error(error.what());
      throw;
    }
  };
  new (self) Run(folder, std::move(options), std::make_shared<PythonCommunicator>(communicator));
}

using BoxTuples = std::vector<std::tuple<std::array<double, 4>, std::string, uint64_t>>;

void log_image_array(Run& self, const std::string& tag, const RgbArray& pixels,
                     const std::optional<BoxTuples>& tuples) {
  std::optional<std::vector<LabelledBox>> boxes;
  if (tuples) {
    boxes.emplace();
    for (const auto& [xyxy, label, category] : *tuples) boxes->push_back({xyxy, label, category});
  }
  self.log_image(tag, view_of_rgb(pixels), boxes);
}

}  // namespace

void bind_train_run(nb::module_& module) {
  bind_run_options(module);
  module.attr("EXIT_INTERRUPTED") = Run::kExitInterrupted;
  module.def("plain_scores", &detail::plain_scores);
  nb::class_<NamedScores>(module, "NamedScores").def(nb::init<std::string, Scores>());
  nb::class_<MetricShare>(module, "MetricShare")
      .def(nb::init<std::string, std::vector<std::string>, std::vector<double>, std::vector<double>,
                    std::vector<Id>>());
  module.def("event_kinds", [] {
    std::vector<std::string> names;
    for (int kind = 0; kind <= static_cast<int>(Event::Kind::kWarning); ++kind) {
      names.emplace_back(name_of(static_cast<Event::Kind>(kind)));
    }
    return names;
  });

  nb::class_<Run>(module, "Run")
      .def("__init__", construct_run, "folder"_a, "options"_a, "communicator"_a, "print"_a)
      .def("_add_hook",
           [](Run& self, nb::handle function, unsigned kinds, unsigned modes, int order) {
             self.add_hook(std::make_shared<PythonHook>(function, kinds, modes, false), order);
           })
      .def("_add_sink",
           [](Run& self, nb::handle function, const std::string& name) {
             self.add_sink(std::make_shared<PythonHook>(function, ~0U, ~0U, true), name);
           })
      .def("_resume", &Run::resume, ReleaseGil())
      .def("_start", &Run::start, ReleaseGil())
      .def("state", &Run::state, "The counters, the best score and the logs' lengths, as JSON.")
      .def("skip_to", &Run::skip_to, "epoch"_a, "step"_a,
           "Count this much as done, when carrying on from another tool's checkpoint.")
      .def("begin_epoch", &Run::begin_epoch, "steps"_a = 0,
           "`steps` is the whole epoch's length, or 0 if unknown.")
      .def("begin_step", &Run::begin_step,
           "Optional. Call it when a step's data has arrived, to have the wait measured.")
      .def(
          "step",
          [](Run& self, nb::handle values, int64_t samples) {
            return self.step(scalars_from(values), samples);
          },
          "values"_a = nb::none(), "samples"_a = 1,
          "End a step of `samples` on this rank. `values` maps names to numbers.")
      .def("end_epoch", &Run::end_epoch)
      .def(
          "observe",
          [](Run& self, nb::handle values, int64_t samples) {
            self.observe(scalars_from(values), samples);
          },
          "values"_a, "samples"_a = 1, "Add values to the means without ending a step.")
      .def(
          "defer",
          [](Run& self, nb::handle collect) {
            self.defer([function = hold(collect)] {
              const Locked locked;
              (*function)();
            });
          },
          "collect"_a, "Call `collect` once, just before the means are next read.")
      .def("_begin_evaluation",
           [](Run& self, int64_t samples, bool test) {
             self.begin_evaluation(samples, test ? Mode::kTest : Mode::kEval);
           })
      .def("end_evaluation", &Run::end_evaluation,
           "Wait for all ranks. False if the run was interrupted: then report nothing.")
      .def("cancel_evaluation", &Run::cancel_evaluation,
           "Return to training after an evaluation has raised.")
      .def("_report", &Run::report_shares)
      .def("_save",
           [](Run& self, const std::vector<PartTuple>& parts, const nb::bytes& rank_state) {
             const std::string_view bytes(rank_state.c_str(), rank_state.size());
             const std::vector<CheckpointPart> views = parts_from(parts);
             const Unlocked unlocked;
             return self.save(views, bytes);
           })
      .def("_log_image", log_image_array, "tag"_a, "pixels"_a, "boxes"_a.none())
      .def("_log_label_map",
           [](Run& self, const std::string& tag, const RgbArray& pixels, nb::handle labels,
              double opacity) {
             self.log_label_map(tag, view_of_rgb(pixels),
                                elements<int64_t>(host_array(labels, "a label map"), "a label map"),
                                opacity);
           })
      .def("warn", &Run::warn, "text"_a, "Log a warning on rank 0.")
      .def("note_inexact", &Run::note_inexact, "reason"_a,
           "Warn that the resumed run will differ from an undisturbed one.")
      .def("interrupt", &Run::interrupt, "Soon after, all ranks are told to save and stop.")
      .def("wait", &Run::wait, ReleaseGil(), "Wait for the checkpoint that is being written.")
      .def("_finish", &Run::finish, ReleaseGil())
      .def("_abort", &Run::abort, ReleaseGil())
      .def_prop_ro(
          "rank_state",
          [](const Run& self) {
            return nb::bytes(self.rank_state().data(), self.rank_state().size());
          },
          "What this rank saved in the checkpoint that was resumed.")
      .def_prop_ro("inexact", &Run::inexact, "Each known reason why this resume is not exact.")
      .def_prop_ro("interrupted", &Run::interrupted, "Whether a signal has left work undone.")
      .def_prop_ro("due", &Run::due)
      .def_prop_ro("progress", &Run::progress, nb::rv_policy::copy)
      .def_prop_ro("score", &Run::score, "The last value of the metric that picks the best.");
}

}  // namespace boresight::python
