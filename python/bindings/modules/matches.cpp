#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "boresight/analysis/match_members.h"
#include "boresight/analysis/slice_members.h"
#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"

namespace boresight::python {
namespace {

using TruthSource = std::variant<std::filesystem::path, GroundTruth>;
using ResultSource = std::variant<std::filesystem::path, Detections>;
using MaybePath = std::optional<std::filesystem::path>;

template <typename T>
nb::object match_column(const Matches& matches, const auto& get) {
  std::vector<T> values;
  values.reserve(matches.rows.size());
  for (const Match& row : matches.rows) values.push_back(get(row));
  return nb::cast(to_numpy(std::move(values), {matches.rows.size()}));
}

// An entry for each of `items`, then None for the index -1. Integers where nothing else is needed.
nb::object lookup_table(const auto& items, const auto& get, bool needs_none = false) {
  nb::list entries;
  bool integers = !needs_none;
  for (const auto& item : items) {
    const Id id = std::invoke(get, item);
    entries.append(id == detail::kClassless ? nb::none() : from_id(id));
    integers &= id.is_integer();
  }
  if (!integers) entries.append(nb::none());
  return nb::module_::import_("numpy").attr("array")(entries, integers ? "int64" : "object");
}

nb::dict match_columns(const Matches& matches) {
  const auto places = [&](const auto& get) { return match_column<int64_t>(matches, get); };
  const auto numbers = [&](const auto& member) {
    return match_column<double>(matches, [&](const Match& row) {
      return row.*member ? static_cast<double>(*(row.*member)) : NAN;
    });
  };
  const nb::object image = places([](const Match& row) { return row.image; });
  const nb::object own = places([](const Match& row) { return row.category; });
  const nb::object other = places([](const Match& row) { return row.other_category.value_or(-1); });
  nb::dict columns;
  columns["file_name"] = lookup_table(matches.images, &Matches::Image::file_name)[image];
  columns["image_id"] = lookup_table(matches.images, &Matches::Image::id)[image];
  columns["category_id"] = lookup_table(matches.categories, &Category::id)[own];
  columns["category"] = lookup_table(matches.categories, &Category::name)[own];
  columns["score"] = numbers(&Match::score);
  for (size_t i = 0; i < 4; ++i) {
    columns[std::array{"x", "y", "w", "h"}[i]] =
        match_column<double>(matches, [&](const Match& row) { return row.box_xywh[i]; });
  }
  const auto name = [](Outcome outcome) { return std::string(outcome_name(outcome)); };
  columns["outcome"] = lookup_table(detail::kOutcomes, name)[places([](const Match& row) {
    return std::ranges::find(detail::kOutcomes, row.outcome) - detail::kOutcomes.begin();
  })];
  columns["iou"] = numbers(&Match::iou);
  columns["other_category_id"] = lookup_table(matches.categories, &Category::id, true)[other];
  columns["other_category"] = lookup_table(matches.categories, &Category::name, true)[other];
  columns["detection"] = numbers(&Match::detection);
  columns["object"] = numbers(&Match::object);
  columns["annotation_id"] = numbers(&Match::annotation_id);
  if (std::ranges::any_of(matches.rows, [](const Match& row) { return !row.shape.empty(); }))
    columns["shape"] = lookup_table(matches.rows, &Match::shape)[nb::slice(-1)];
  return columns;
}

nb::object confusion_array(const Matches& matches) {
  const size_t side = matches.confusion.background + 1;
  std::vector<int64_t> counts(side * side);
  for (const auto& cell : matches.confusion.cells)
    counts[cell.truth * side + cell.predicted] = static_cast<int64_t>(cell.count);
  return nb::cast(to_numpy(std::move(counts), {side, side}));
}

Matches matches_to_file(const TruthSource& ground_truth, const ResultSource& results,
                        const MaybePath& out, const Settings& settings,
                        const MatchOptions& options) {
  if (out) {
    detail::InputGuard inputs;
    for (const auto* path : {std::get_if<0>(&ground_truth), std::get_if<0>(&results)}) {
      if (path != nullptr) inputs.add(*path);
    }
    detail::require_output_file(*out, inputs);
    detail::require_suffix(*out, "`out`", {".csv"});
  }
  Matches made = matches(ground_truth, results, settings, options);
  if (out) detail::write_file(*out, made.to_csv());
  return made;
}

auto slices_result(const Slices& result) {
  ObjectWriter values;
  detail::write_slices(values, result);
  return std::tuple(values.take(), result.to_json(), result.table(), result.warnings);
}

}  // namespace

void bind_matches(nb::module_& module) {
  nb::class_<Matches>(module, "Matches")
      .def("columns", match_columns)
      .def("confusion", confusion_array)
      .def("members",
           [](const Matches& self) {
             ObjectWriter members;
             detail::write_members(members.begin_object(), self);
             return members.end_object().take();
           })
      .def_prop_ro("scores", [](const Matches& self) { return self.scores; })
      .def("to_json", &Matches::to_json, ReleaseGil())
      .def("table", &Matches::table)
      .def("__len__", [](const Matches& self) { return self.rows.size(); });
  module.def("matches", [](const TruthSource& ground_truth, const ResultSource& results,
                           const MaybePath& out, std::optional<double> min_score, int bins,
                           int threads, const nb::dict& keywords) {
    const Settings settings = to_settings(keywords);
    const Unlocked unlocked;
    return matches_to_file(ground_truth, results, out, settings, {min_score, bins, threads});
  });

  nb::class_<SliceBy>(module, "SliceBy")
      .def(
          "__init__",
          [](SliceBy* self, const std::string& key, const MaybePath& attributes,
             const std::optional<std::map<Id, std::string>>& values) {
            new (self) SliceBy{key, attributes.value_or(""), values};
          },
          "key"_a, "attributes"_a.none(), "values"_a.none());
  module.def(
      "slices", [](const Evaluator& evaluator, const SliceBy& by, bool interval, int resamples,
                   double confidence, uint64_t seed, const std::string& missing) {
        const BootstrapOptions options{resamples, confidence, seed, to_missing(missing)};
        const Slices result = (Unlocked(), interval ? slices(evaluator, by, options)
                                                    : slices(evaluator, by, options.missing));
        return slices_result(result);
      });
  module.def("compare_slices",
             [](const Evaluator& a, const Evaluator& b, const SliceBy& by, int resamples,
                double confidence, uint64_t seed, const std::string& missing) {
               const BootstrapOptions options{resamples, confidence, seed, to_missing(missing)};
               const Slices result = (Unlocked(), compare_slices(a, b, by, options));
               return slices_result(result);
             });
}

}  // namespace boresight::python
