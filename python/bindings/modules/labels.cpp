#include <cmath>

#include "bindings/annotations.h"
#include "bindings/rows.h"
#include "boresight/eval/evaluation.h"
#include "boresight/formats/results.h"
#include "boresight/labels/instances.h"

namespace boresight::python {
namespace {

using detail::Table;
using Path = std::filesystem::path;

uint32_t image_side(double pixels, const char* name) {
  if (!(pixels >= 0 && pixels <= UINT32_MAX) || pixels != std::floor(pixels))
    detail::fail("{} is {}; give a whole number of pixels", name, pixels);
  return static_cast<uint32_t>(pixels);
}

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

Detections read_detections(const Path& path, nb::handle ground_truth, int threads,
                           const nb::kwargs& keywords) {
  const Settings settings = to_settings(keywords);
  if (ground_truth.is_none()) return (Unlocked(), Detections::read(path, settings, threads));
  const auto source = path_or<GroundTruth>(ground_truth, "ground_truth", "a GroundTruth");
  const Unlocked unlocked;
  if (const auto* truth = std::get_if<GroundTruth>(&source))
    return Detections::read(path, *truth, settings, threads);
  Settings of_truth = settings;
  for (const char* name : {"result_classes", "result_boxes", "normalised"}) of_truth.erase(name);
  return Detections::read(path, GroundTruth::read(std::get<Path>(source), of_truth, threads),
                          settings, threads);
}

using Record = nb::typed<nb::dict, nb::str, nb::any>;

std::vector<Record> image_records(const Annotations& annotations) {
  std::vector<Record> records;
  for (const LabelledImage& image : annotations.images()) {
    nb::dict record;
    record["id"] = from_id(image.id);
    record["width"] = image.width;
    record["height"] = image.height;
    record["file_name"] = from_id(image.file_name);
    if (!image.video.empty()) {
      record["video"] = from_id(image.video);
      record["frame"] = from_id(Id::from_number(detail::str("{}", image.frame)));
    }
    if (image.time) record["time"] = *image.time;
    if (image.crowd_index) record["crowd_index"] = *image.crowd_index;
    records.push_back(nb::borrow<Record>(record));
  }
  return records;
}

std::optional<std::vector<Id>> ids_if_given(nb::handle ids, const char* name) {
  if (!is_given(ids)) return std::nullopt;
  const bool is_set = PyAnySet_Check(ids.ptr()) || nb::hasattr(ids, "isdisjoint") ||
                      PyRange_Check(ids.ptr()) || PyIter_Check(ids.ptr());
  return to_ids(is_set ? nb::list(ids) : nb::borrow(ids), name);
}

template <typename Self>
void def_reading(nb::class_<Self>& bound) {
  constexpr bool kTruth = std::is_same_v<Self, GroundTruth>;
  const auto ids_of = [](const Self& self) { return Table::of(self).image_ids.ids(); };
  bound.def("__len__", [](const Self& self) { return self.size(); })
      .def_prop_ro("image_ids", ids_of, "Of every image, those without rows included.")
      .def_prop_ro(
          "images", [](const Self& self) { return image_records(self); },
          "Each image's id, width, height and file_name, and a frame's video and frame.")
      .def_prop_ro(
          "categories",
          [](const Self& self) {
            nb::dict names;
            for (const Category& c : self.categories()) names[from_id(c.id)] = from_id(c.name);
            return nb::borrow<nb::typed<nb::dict, Id, nb::str>>(names);
          },
          "{id: name}, in order of id. A name is empty where it is unknown.")
      .def_prop_ro(
          "warnings", [](const Self& self) { return self.warnings(); },
          "What was wrong with the files that it was read from.")
      .def_prop_ro(
          "notes", [](const Self& self) { return self.notes(); },
          "What was decided or passed over in reading them.")
      .def(
          "__contains__", [](const Self& self, const Id& id) { return self.contains(id); },
          "image_id"_a)
      .def(
          "__iter__", [ids_of](const Self& self) { return nb::iter(nb::cast(ids_of(self))); },
          "The image ids.")
      .def(
          "__getitem__",
          [](const Self& self, const Id& id) {
            try {
              return SidedRows{self[id], kTruth};
            } catch (const InvalidInput& error) {
              throw nb::key_error(error.what());
            }
          },
          "image_id"_a, "One image's rows.")
      .def_prop_ro(
          "rows", [](const Self& self) { return SidedRows{self.rows(), kTruth}; },
          "Every image's rows.")
      .def(
          "columns", [](const Self& self) { return columns_of({self.rows(), kTruth}); },
          "Every row, as a dict of columns that pandas.DataFrame takes.")
      .def(
          "select",
          [](const Self& self, nb::handle image_ids, nb::handle category_ids,
             std::optional<double> min_score) {
            return self.select({ids_if_given(image_ids, "image_ids"),
                                ids_if_given(category_ids, "category_ids"), min_score});
          },
          nb::kw_only(), "image_ids"_a = nb::none(), "category_ids"_a = nb::none(),
          "min_score"_a = nb::none(),
          "A copy with only these images and categories, and the scores from `min_score` up.")
      .def(
          "save",
          [](const Self& self, const Path& path) {
            const Self frozen = snapshot(self);
            const Unlocked unlocked;
            frozen.save(path);
          },
          "path"_a, "Write COCO JSON with every column.")
      .def("__copy__", &snapshot<Self>)
      .def(
          "__deepcopy__", [](const Self& self, nb::handle) { return snapshot(self); }, "memo"_a)
      .def("__repr__", [](const Self& self) {
        return detail::str("<{}: {} in {}>", kTruth ? "GroundTruth" : "Detections",
                           detail::counted(self.size(), kTruth ? "object" : "detection"),
                           detail::counted(Table::of(self).images.size(), "image"));
      });
}

}  // namespace

void bind_labels(nb::module_& module) {
  bind_rows(module);
  nb::class_<GroundTruth> truth(module, "GroundTruth", "The objects in a set of images.");
  module.def(
      "truth_of",
      [](const Evaluator& evaluator) {
        return Table(detail::Evaluation::of(evaluator).truth().table).into_truth();
      },
      "evaluator"_a, ReleaseGil(), "Its ground truth, with only the shapes that it compares.");
  def_reading(truth);
  truth
      .def_static(
          "read",
          [](const Path& path, int threads, const nb::kwargs& keywords) {
            const Settings settings = to_settings(keywords);
            const Unlocked unlocked;
            return GroundTruth::read(path, settings, threads);
          },
          "path"_a, nb::kw_only(), "threads"_a = 0, "settings"_a,
          nb::sig("def read(path: str | os.PathLike[str], *, threads: int = 0, **settings: object) "
                  "-> GroundTruth"),
          "Any ground truth that an Evaluator reads, with its settings, such as split=\"train\".")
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
             nb::handle negative, nb::handle partial, const std::string& video, double frame,
             std::optional<double> crowd_index, nb::handle rotated_boxes) {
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
                                       difficulty,
                                       rotated_boxes});
            self.add({image_id, image_side(width, "width"), image_side(height, "height"), file_name,
                      to_ids(negative, "neg_category_ids"),
                      to_ids(partial, "not_exhaustive_category_ids"), video, frame, crowd_index},
                     rows.view());
          },
          "image_id"_a, nb::kw_only(), "boxes_xyxy"_a = nb::none(), "boxes_xywh"_a = nb::none(),
          "category_ids"_a = nb::none(), "masks"_a = nb::none(), "keypoints"_a = nb::none(),
          "areas"_a = nb::none(), "crowd"_a = nb::none(), "ignore"_a = nb::none(), "width"_a = 0,
          "height"_a = 0, "file_name"_a = "", "track_ids"_a = nb::none(),
          "difficulty"_a = nb::none(), "neg_category_ids"_a = nb::none(),
          "not_exhaustive_category_ids"_a = nb::none(), "video"_a = "", "frame"_a = 0,
          "crowd_index"_a = nb::none(), "rotated_boxes"_a = nb::none(),
          "Add an image and all of its objects. Areas are by default the masks', else the boxes'.")
      .def("add_joints", add_true_joints, "sample_ids"_a, "joints"_a, nb::kw_only(),
           "valid"_a = nb::none(),
           "Add 3D poses: [B, J, 3] with B ids, or [J, 3] with one. Only the valid ones are "
           "scored.");

  nb::class_<Detections> detections(module, "Detections", "What a model found.");
  def_reading(detections);
  def_add<Detections>(detections, [](Detections& self, std::vector<Table> tables) {
    for (Table& table : tables) append_rows(Table::for_writing(self), std::move(table));
  });
  detections.def(nb::init<>())
      .def_static(
          "read", read_detections, "path"_a, "ground_truth"_a = nb::none(), nb::kw_only(),
          "threads"_a = 0, "settings"_a,
          nb::sig(
              "def read(path: str | os.PathLike[str], ground_truth: str | os.PathLike[str] | "
              "GroundTruth | None = None, *, threads: int = 0, **settings: object) -> Detections"),
          "Any results that an Evaluator reads. With `ground_truth` they take its ids, class "
          "names\n"
          "and pixels, and list all of its images.")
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
          "the folder of .mat files.");
}

}  // namespace boresight::python
