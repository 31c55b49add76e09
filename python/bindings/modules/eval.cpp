#include <cmath>

#include "bindings/batches.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluation.h"
#include "boresight/formats/results.h"
#include "boresight/labels/instances.h"

namespace boresight::python {
namespace {

using detail::Evaluation;
using detail::Table;
using Path = std::filesystem::path;

uint32_t image_side(double pixels, const char* name) {
  if (!(pixels >= 0 && pixels <= UINT32_MAX) || pixels != std::floor(pixels))
    detail::fail("{} is {}; give a whole number of pixels", name, pixels);
  return static_cast<uint32_t>(pixels);
}

// For use without the GIL, while another thread may add to the original.
Detections snapshot(const Detections& found) { return found; }

void add_true_joints(GroundTruth& truth, nb::handle sample_ids, nb::handle joints,
                     nb::handle valid) {
  const std::vector<Id> ids = to_ids(sample_ids, "sample_ids");
  const std::vector<double> points = joints_from(joints, ids.size());
  std::vector<uint8_t> ignore(ids.size(), 1);
  if (is_given(valid)) ignore = elements<uint8_t>(host_array(valid, "valid"), "valid");
  for (uint8_t& flag : ignore) flag ^= 1;
  if (ignore.size() != ids.size())
    detail::fail("valid has {} for {}; give one for each", detail::counted(ignore.size(), "flag"),
                 detail::counted(ids.size(), "id"));
  if (ids.empty()) return;
  // The whole batch is checked first, so that a refusal changes nothing.
  const Table batch = table_from(ids, {.ignore = ignore, .joints = points}, detail::Side::kTruth);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (batch.image[i] != i || Table::of(truth).image_ids.find(ids[i]) != detail::kNone)
      detail::fail("ground truth: sample {} is given twice; give each pose an id of its own",
                   detail::show(ids[i]));
  }
  for (size_t i = 0; i < ids.size(); ++i)
    truth.add({ids[i]}, {.ignore = {&ignore[i], 1}, .joints = batch.pose(i)});
}

// Defines `add` with the arguments that Detections and Evaluator share.
template <typename Self>
void def_add(nb::class_<Self>& bound, void (*take)(Self&, std::vector<Table>)) {
  bound.def(
      "add",
      [take](Self& self, nb::handle image_id, nb::handle boxes_xyxy, nb::handle boxes_xywh,
             nb::handle scores, nb::handle category_ids, nb::handle masks, nb::handle keypoints,
             nb::handle track_ids) {
        take(self, detections_tables(image_id, {boxes_xyxy,
                                                boxes_xywh,
                                                scores,
                                                category_ids,
                                                masks,
                                                keypoints,
                                                {},
                                                {},
                                                {},
                                                track_ids}));
      },
      "image_id"_a, nb::kw_only(), "boxes_xyxy"_a = nb::none(), "boxes_xywh"_a = nb::none(),
      "scores"_a = nb::none(), "category_ids"_a = nb::none(), "masks"_a = nb::none(),
      "keypoints"_a = nb::none(), "track_ids"_a = nb::none(),
      "Add one image's detections, as NumPy arrays, tensors, any DLPack arrays, or lists.\n\n"
      "For a batch, give a sequence of image ids. The other arguments then have an entry for each\n"
      "image, or are flat, with an image id for each detection. `masks` is [N, H, W], or a list "
      "of\n"
      "arrays, COCO RLE dicts or polygon lists. `keypoints` is [N, K, 3]. `track_ids` joins\nboxes "
      "into tubes.");
  bound.def(
      "add_joints",
      [take](Self& self, nb::handle sample_ids, nb::handle joints) {
        take(self, joints_tables(sample_ids, joints));
      },
      "sample_ids"_a, "joints"_a,
      "Add predicted 3D poses: [B, J, 3] with B ids, or [J, 3] with one.");
}

std::vector<Category> to_categories(nb::handle given, nb::handle frequencies) {
  std::vector<Category> categories;
  if (nb::hasattr(given, "items")) {
    for (const nb::handle item : given.attr("items")()) {
      categories.push_back({to_ids(item[0], "categories").at(0), nb::str(item[1]).c_str()});
    }
  } else if (!given.is_none()) {
    for (const Id& id : to_ids(nb::list(given), "categories")) categories.push_back({id});
  }
  if (frequencies.is_none()) return categories;
  if (categories.empty()) detail::fail("frequencies needs categories; give both");
  for (Category& category : categories)
    category.frequency = nb::str(frequencies.attr("get")(from_id(category.id), "")).c_str();
  return categories;
}

// `source` is a path or an instance of Class.
template <typename Class>
std::variant<Path, Class> path_or(nb::handle source, const char* name, const char* class_name) {
  if (nb::isinstance<Class>(source)) return nb::cast<Class>(source);
  Path path;
  if (!nb::try_cast(source, path)) {
    throw nb::type_error(detail::str("{} must be a path or {}, not {}", name, class_name,
                                     nb::inst_name(source).c_str())
                             .c_str());
  }
  return path;
}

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

void bind_labels(nb::module_& module) {
  nb::class_<GroundTruth>(module, "GroundTruth", "The objects in a set of images, from arrays.")
      .def(
          "__init__",
          [](GroundTruth* self, nb::handle categories, nb::handle frequencies) {
            new (self) GroundTruth(to_categories(categories, frequencies));
          },
          "categories"_a = nb::none(), nb::kw_only(), "frequencies"_a = nb::none(),
          "`categories` is {id: name} or a list of ids. By default, those that the objects have.\n"
          "For LVIS, `frequencies` is {id: \"r\", \"c\" or \"f\"}.")
      .def(
          "add",
          [](GroundTruth& self, const Id& image_id, nb::handle boxes_xyxy, nb::handle boxes_xywh,
             nb::handle category_ids, nb::handle masks, nb::handle keypoints, nb::handle areas,
             nb::handle crowd, nb::handle ignore, double width, double height,
             const std::string& file_name, nb::handle track_ids, nb::handle difficulty,
             nb::handle negative, nb::handle partial) {
            const OwnedInstances rows({boxes_xyxy,
                                       boxes_xywh,
                                       {},
                                       category_ids,
                                       masks,
                                       keypoints,
                                       areas,
                                       crowd,
                                       ignore,
                                       track_ids,
                                       difficulty});
            self.add({image_id, image_side(width, "width"), image_side(height, "height"), file_name,
                      to_ids(negative, "neg_category_ids"),
                      to_ids(partial, "not_exhaustive_category_ids")},
                     rows.view());
          },
          "image_id"_a, nb::kw_only(), "boxes_xyxy"_a = nb::none(), "boxes_xywh"_a = nb::none(),
          "category_ids"_a = nb::none(), "masks"_a = nb::none(), "keypoints"_a = nb::none(),
          "areas"_a = nb::none(), "crowd"_a = nb::none(), "ignore"_a = nb::none(), "width"_a = 0,
          "height"_a = 0, "file_name"_a = "", "track_ids"_a = nb::none(),
          "difficulty"_a = nb::none(), "neg_category_ids"_a = nb::none(),
          "not_exhaustive_category_ids"_a = nb::none(),
          "Add an image and all of its objects. Areas are by default the masks', else the boxes'.")
      .def(
          "add_joints", add_true_joints, "sample_ids"_a, "joints"_a, nb::kw_only(),
          "valid"_a = nb::none(),
          "Add 3D poses: [B, J, 3] with B ids, or [J, 3] with one. Only the valid ones are scored.")
      .def("__len__", &GroundTruth::size);

  nb::class_<Detections> detections(module, "Detections", "What a model found, from arrays.");
  def_add<Detections>(detections, [](Detections& self, std::vector<Table> tables) {
    for (Table& table : tables) append_rows(Table::for_writing(self), std::move(table));
  });
  detections.def(nb::init<>())
      .def(
          "save",
          [](const Detections& self, const Path& path) {
            const Detections frozen = snapshot(self);
            const Unlocked unlocked;
            save_results(frozen, path);
          },
          "path"_a, "Write COCO results JSON.")
      .def(
          "save_widerface",
          [](const Detections& self, const Path& folder, const std::optional<Path>& ground_truth) {
            const Detections frozen = snapshot(self);
            const Unlocked unlocked;
            save_widerface(frozen, folder, ground_truth.value_or(Path()));
          },
          "folder"_a, "ground_truth"_a = nb::none(),
          "Write WIDER FACE's tree. Events come from ids such as \"0--Parade/0_Parade_1\", or "
          "from\n"
          "the folder of .mat files.")
      .def("__len__", &Detections::size);
}

}  // namespace

void bind_eval(nb::module_& module) {
  bind_labels(module);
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
  def_add<Evaluator>(evaluator, [](Evaluator& self, std::vector<Table> tables) {
    const Unlocked unlocked;
    Evaluation::of(self).add(std::move(tables));
  });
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
