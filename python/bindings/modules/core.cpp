#include <cerrno>

#include "bindings/array_view.h"
#include "boresight/core/error.h"
#include "boresight/core/scores.h"
#include "boresight/core/text.h"

namespace boresight::python {
namespace {

using MetricValues = nb::typed<nb::dict, nb::str, std::optional<double>>;

MetricValues metric_values(const std::vector<Metric>& metrics) {
  nb::dict values;
  for (const Metric& metric : metrics) values[nb::cast(metric.name)] = nb::cast(metric.value);
  return nb::borrow<MetricValues>(values);
}

// The classes live in boresight._errors, where they can have Python's own as second bases.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  halt_if_abandoned();  // nanobind's catch (...) also catches the unwinding of a daemon thread.
  const auto raise = [](const char* name, const Error& error, auto... leading) {
    const std::string_view text = error.what();
    const nb::object type = nb::module_::import_("boresight._errors").attr(name);
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(error.what(), std::ssize(text), "backslashreplace"));
    PyErr_SetObject(type.ptr(), type(leading..., message).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidInput& error) {
    raise("InvalidInput", error);
  } catch (const FileError& error) {
    raise(error.code() == ENOENT ? "MissingFile" : "FileError", error, error.code());
  } catch (const Error& error) {
    raise("Error", error);
  }
}

const Scores& with_curves(Scores& scores) {
  if (const auto make = scores.deferred_curves) {
    const std::pair<Array, Array> curves = (Unlocked(), make());
    std::tie(scores.precision, scores.scores) = curves;
    scores.deferred_curves = nullptr;
  }
  return scores;
}

auto metrics_by_name(const std::vector<ClassScores>& rows) {
  nb::dict named;
  for (const ClassScores& row : rows) named[from_id(row.name)] = metric_values(row.metrics);
  return nb::borrow<nb::typed<nb::dict, nb::str, MetricValues>>(named);
}

}  // namespace

void bind_core(nb::module_& module) {
  nb::register_exception_translator(translate_error);
  defer_curves();
  module.def("version", &detail::version);

  nb::class_<Scores>(module, "Scores", "The result of an evaluation. `scores[name]` is a metric.")
      .def_ro("protocol", &Scores::protocol)
      .def_ro("warnings", &Scores::warnings, "One message for each kind of problem in the input.")
      .def_ro("notes", &Scores::notes, "What was decided or passed over in reading the files.")
      .def_prop_ro(
          "metrics", [](const Scores& self) { return metric_values(self.metrics); },
          "Every metric by name, never rounded. None where undefined.")
      .def_prop_ro(
          "per_class", [](const Scores& self) { return metrics_by_name(self.per_class); },
          "Each class's metrics, by the class's name.")
      .def_prop_ro(
          "per_video", [](const Scores& self) { return metrics_by_name(self.per_video); },
          "Tracking: each sequence's metrics, by its name.")
      .def_prop_ro(
          "stats", [](const Scores& self) { return to_numpy(self.stats, {self.stats.size()}); },
          nb::rv_policy::automatic, "The reference's own list, with -1 where undefined.")
      .def_prop_ro(
          "precision", [](Scores& self) { return array_view(with_curves(self).precision); },
          nb::rv_policy::automatic, "[IoU threshold, recall threshold, category, area range, cap]")
      .def_prop_ro(
          "recall", [](const Scores& self) { return array_view(self.recall); },
          nb::rv_policy::automatic, "[IoU threshold, category, area range, cap]")
      .def_prop_ro(
          "scores", [](Scores& self) { return array_view(with_curves(self).scores); },
          nb::rv_policy::automatic, "The confidence at which each value of `precision` is reached.")
      .def_prop_ro(
          "confusion",
          [](const Scores& self) -> std::optional<nb::ndarray<nb::numpy, int64_t>> {
            const Array& matrix = self.confusion;
            if (matrix.shape.empty()) return std::nullopt;
            return to_numpy(std::vector<int64_t>(matrix.values.begin(), matrix.values.end()),
                            matrix.shape);
          },
          nb::rv_policy::automatic, "For semantic: pixels by [true class, predicted class].")
      .def(
          "__getitem__",
          [](const Scores& self, std::string_view name) {
            try {
              return self[name];
            } catch (const InvalidInput& error) {
              throw nb::key_error(error.what());
            }
          },
          "name"_a)
      .def(
          "__contains__",
          [](const Scores& self, const nb::str& name) {
            return metric_values(self.metrics).contains(name);
          },
          "name"_a)
      .def(
          "higher_is_better",
          [](const Scores& self, std::string_view name) {
            return self.metric(name).higher_is_better;
          },
          "name"_a)
      .def("to_json", &Scores::to_json, "What `boresight eval --json` prints.")
      .def("__str__", [](const Scores& self) { return self.table; })
      .def("__repr__", [](const Scores& self) {
        return nb::str("Scores({!r}, {})").format(self.protocol, metric_values(self.metrics));
      });
}

}  // namespace boresight::python
