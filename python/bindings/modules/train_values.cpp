// The plain values of training: meters, schedules, and what a run tells its hooks.
#include "bindings/support.h"
#include "boresight/train/meter.h"
#include "boresight/train/run.h"
#include "boresight/train/schedule.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::python {
namespace {

void bind_meter_and_schedule(nb::module_& module) {
  nb::class_<Meter>(module, "Meter", "Averages of a series. Each is NaN until a value is added.")
      .def(nb::init<size_t>(), "window"_a = 20)
      .def("add", &Meter::add, "value"_a, "weight"_a = 1.0)
      .def("reset", &Meter::reset)
      .def_prop_ro("average", &Meter::average, "The weighted mean of all values.")
      .def_prop_ro("smoothed", &Meter::smoothed, "The weighted mean of the last `window`.")
      .def_prop_ro("median", &Meter::median, "The median of the last `window`.")
      .def_prop_ro("latest", &Meter::latest)
      .def_prop_ro("weight", &Meter::weight, "The sum of all weights.");

  nb::class_<Schedule>(module, "Schedule", "A learning rate as a function of the step.")
      .def_static("constant", &Schedule::constant)
      .def_static("step", &Schedule::step, "milestones"_a, "gamma"_a = 0.1,
                  "Multiplied by `gamma` from each milestone on.")
      .def_static("cosine", &Schedule::cosine, "steps"_a, "final_factor"_a = 0.0,
                  "Half a cosine, from the end of any warm-up to `final_factor` at `steps`.")
      .def_static("polynomial", &Schedule::polynomial, "steps"_a, "power"_a = 0.9,
                  "final_factor"_a = 0.0,
                  "(1 - x) ** power, from the end of any warm-up to `final_factor` at `steps`.")
      .def_static("inverse_sqrt", &Schedule::inverse_sqrt,
                  "lr0 / sqrt(1 + lr0 * weight_decay * step).")
      .def("with_warmup", &Schedule::with_warmup, "steps"_a, "start_factor"_a = 0.001,
           "This, times a factor that rises in a line from `start_factor` to 1 at `steps`.")
      .def("rate", &Schedule::rate, "step"_a, "lr0"_a, "weight_decay"_a = 0.0);

  module.def("linear_ramp", &linear_ramp, "step"_a, "length"_a,
             "A weight that rises in a line from 0 to 1 at `length`, and stays there.");
  module.def("sigmoid_ramp", &sigmoid_ramp, "step"_a, "length"_a,
             "exp(-5 * (1 - step / length) ** 2), and 1 from `length` on.");
  module.def("mean_teacher_decay", &mean_teacher_decay, "step"_a, "decay"_a);
}

void bind_event(nb::module_& module) {
  nb::class_<BestScore>(module, "BestScore")
      .def_ro("name", &BestScore::name)
      .def_ro("value", &BestScore::value)
      .def_ro("step", &BestScore::step)
      .def_ro("epoch", &BestScore::epoch)
      .def_ro("higher_is_better", &BestScore::higher_is_better);

  nb::class_<Progress>(module, "Progress", "Counts of what is finished. 0 is an unknown total.")
      .def_ro("epoch", &Progress::epoch)
      .def_ro("step", &Progress::step)
      .def_ro("step_in_epoch", &Progress::step_in_epoch)
      .def_ro("steps_per_epoch", &Progress::steps_per_epoch)
      .def_ro("total_epochs", &Progress::total_epochs)
      .def_ro("total_steps", &Progress::total_steps)
      .def_ro("best", &Progress::best)
      .def_ro("bests", &Progress::bests, nb::rv_policy::copy,
              "Every best whose checkpoint is kept.");

  nb::class_<LoggedImage>(module, "LoggedImage")
      .def_ro("tag", &LoggedImage::tag)
      .def_ro("index", &LoggedImage::index)
      .def_ro("width", &LoggedImage::width)
      .def_ro("height", &LoggedImage::height)
      .def_prop_ro("png", [](const LoggedImage& self) {
        return nb::bytes(self.png.data(), self.png.size());
      });

  nb::class_<Event>(module, "Event", "What a run tells its hooks. docs/training.md has the kinds.")
      .def_prop_ro("kind", [](const Event& self) { return name_of(self.kind); })
      .def_prop_ro("mode", [](const Event& self) { return name_of(self.mode); })
      .def_prop_ro("step", [](const Event& self) { return self.progress.step; })
      .def_prop_ro("epoch", [](const Event& self) { return self.progress.epoch; })
      .def_ro("progress", &Event::progress)
      .def_prop_ro("values",
                   [](const Event& self) {
                     nb::dict values;
                     for (const auto& [name, value] : self.values) values[from_id(name)] = value;
                     return nb::borrow<nb::typed<nb::dict, nb::str, double>>(values);
                   })
      .def_prop_ro("scores",
                   [](const Event& self) {
                     nb::dict all;
                     for (const auto& [name, scores] : self.scores) all[from_id(name)] = scores;
                     return nb::borrow<nb::typed<nb::dict, nb::str, Scores>>(all);
                   })
      .def_prop_ro("text", [](const Event& self) { return nb::str(from_id(self.text)); })
      .def_ro("_config", &Event::config)
      .def_ro("path", &Event::path)
      .def_ro("checkpoint", &Event::checkpoint)
      .def_ro("image", &Event::image)
      .def_prop_ro("_chart", [](const Event& self) {
        const char* const chart = detail::chart_of(self);
        return chart ? chart : "";
      });
}

}  // namespace

void bind_train_values(nb::module_& module) {
  bind_meter_and_schedule(module);
  bind_event(module);

  nb::class_<Due>(module, "Due", "What the loop should do before its next step.")
      .def(nb::init<bool, bool, bool>(), nb::kw_only(), "evaluate"_a = false, "save"_a = false,
           "stop"_a = false)
      .def_ro("evaluate", &Due::evaluate)
      .def_ro("save", &Due::save)
      .def_ro("stop", &Due::stop)
      .def("__bool__", [](const Due& self) { return self != Due(); })
      .def(
          "__eq__",
          [](const Due& self, nb::handle other) {
            return nb::isinstance<Due>(other) && self == nb::cast<Due>(other);
          },
          nb::arg().none())
      .def("__repr__", [](const Due& self) {
        return nb::str("Due(evaluate={}, save={}, stop={})")
            .format(self.evaluate, self.save, self.stop);
      });

  nb::class_<Every>(module, "Every", "Due whenever any of these has passed. `Every()` is never.")
      .def(nb::init<int64_t, int64_t, double>(), nb::kw_only(), "epochs"_a = 0, "steps"_a = 0,
           "seconds"_a = 0.0)
      .def_ro("epochs", &Every::epochs)
      .def_ro("steps", &Every::steps)
      .def_ro("seconds", &Every::seconds);
}

}  // namespace boresight::python
