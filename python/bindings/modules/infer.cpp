#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "bindings/backends.h"
#include "bindings/communicator.h"
#include "bindings/decoders.h"
#include "bindings/instances.h"
#include "bindings/pixels.h"
#include "boresight/core/cpus.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/geometry/boxes.h"
#include "boresight/geometry/sniper.h"
#include "boresight/image/codec.h"
#include "boresight/infer/backend_name.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/predict.h"
#include "boresight/infer/tensor.h"

namespace boresight::python {
namespace {

// Boxes cross as a tuple of corners, scores and labels.
nb::tuple box_arrays(const std::vector<Detection>& found) {
  std::vector<float> corners;
  std::vector<float> scores;
  std::vector<int64_t> labels;
  for (const Detection& box : found) {
    corners.insert(corners.end(), box.xyxy.begin(), box.xyxy.end());
    scores.push_back(box.score);
    labels.push_back(box.label);
  }
  return nb::make_tuple(to_numpy(std::move(corners), {found.size(), 4}),
                        to_numpy(std::move(scores), {found.size()}),
                        to_numpy(std::move(labels), {found.size()}));
}

std::vector<Detection> to_detections(nb::handle arrays) {
  if (nb::len(arrays) != 3) detail::fail("boxes must be (boxes_xyxy, scores, labels)");
  const HostArray shaped = host_array(arrays[0], "boxes_xyxy");
  const auto corners = elements<float>(shaped, "boxes_xyxy");
  const auto scores = elements<float>(host_array(arrays[1], "scores"), "scores");
  const auto labels = elements<int64_t>(host_array(arrays[2], "labels"), "labels");
  if (corners.size() != 4 * scores.size() || labels.size() != scores.size() ||
      (!scores.empty() && shaped.shape(shaped.ndim() - 1) != 4)) {
    detail::fail("boxes_xyxy is {}, with {} and {}; give [N, 4], and N of each", shape_of(shaped),
                 detail::counted(scores.size(), "score"), detail::counted(labels.size(), "label"));
  }
  std::vector<Detection> found(scores.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (labels[i] < 0 || labels[i] > INT32_MAX)
      detail::fail("labels holds {}; a label is a class's index, from 0", labels[i]);
    std::copy_n(&corners[4 * i], 4, found[i].xyxy.begin());
    found[i].score = scores[i];
    found[i].label = static_cast<int>(labels[i]);
  }
  return found;
}

nb::tuple unlocked_boxes(const auto& work) { return box_arrays(without_gil(work)); }

// `function(outputs, width, height)` gives the triple of boxes, and then masks, keypoints and
// rotated boxes, each an array or None.
class PythonDecoder : public Decoder {
 public:
  explicit PythonDecoder(nb::handle function) : function_(nb::borrow(function)) {}
  ~PythonDecoder() override {
    const Locked locked;
    function_.reset();
  }

  [[nodiscard]] Decoded decode(std::span<const Tensor> outputs, ImageSize input) const override {
    const Locked locked;
    nb::list arrays;
    for (const Tensor& output : outputs) arrays.append(to_typed_view(output));
    const nb::object parts =
        call_with(function_, nb::make_tuple(arrays, input.width, input.height));
    const auto shapes = [&](size_t i) {
      const std::vector<Tensor> given = to_tensors(parts[i]);
      return given.empty() ? Tensor() : given[0];
    };
    return {to_detections(parts[0]), shapes(1), shapes(2), shapes(3)};
  }

 private:
  nb::object function_;
};

// Each image is a path, or an array that Python has checked. `run` gets their Feed.
auto run_images(const nb::list& images, const auto& run) {
  std::vector<std::filesystem::path> files(images.size());
  std::vector<RgbArray> arrays(images.size());
  std::vector<std::optional<ImageView>> views(images.size());
  for (size_t i = 0; i < images.size(); ++i) {
    if (nb::try_cast(images[i], files[i])) continue;
    arrays[i] = nb::cast<RgbArray>(images[i]);
    views[i] = view_of_rgb(arrays[i]);
  }
  const detail::Feed feed{
      .count = files.size(),
      .name =
          [&](size_t i) {
            return views[i] ? detail::str("image {}", i + 1) : detail::printable(files[i].native());
          },
      .load =
          [&](size_t i, Image& storage) {
            if (views[i]) return *views[i];
            detail::decode_into(detail::read_file(files[i]), files[i].native(), storage);
            return storage.view();
          }};
  return without_gil([&] { return run(feed); });
}

nb::list detect_images(const Detector& self, const nb::list& images) {
  const auto all = run_images(
      images, [&](const detail::Feed& feed) { return detail::Pipeline::of(self).boxes_in(feed); });
  nb::list results;
  for (const auto& found : all) results.append(box_arrays(found));
  return results;
}

Detections detect_shapes(const Detector& self, const nb::list& images) {
  return run_images(images, [&](const detail::Feed& feed) {
    return detail::Pipeline::of(self).detections_in(feed);
  });
}

Prediction predict_sources(const Detector& self, const std::vector<std::filesystem::path>& sources,
                           const std::optional<std::filesystem::path>& gt, const nb::dict& scoring,
                           const std::vector<std::pair<Id, std::string>>& categories,
                           const std::optional<std::filesystem::path>& draw, double draw_min_score,
                           bool skip_unreadable, nb::handle progress, nb::handle communicator,
                           int every, nb::handle on_image) {
  PythonCommunicator ranks(communicator);
  PredictOptions options{.ground_truth = gt.value_or(""),
                         .scoring = to_settings(scoring),
                         .draw = draw.value_or(""),
                         .draw_min_score = draw_min_score,
                         .skip_unreadable = skip_unreadable,
                         .communicator = &ranks,
                         .every = every};
  for (const auto& [id, name] : categories) options.categories.push_back({id, name});
  if (!progress.is_none()) {
    options.progress = [progress](size_t done, size_t total) {
      const Locked locked;
      progress(done, total);
    };
  }
  if (!on_image.is_none()) {
    options.on_image = [on_image](const Detections& found) {
      const Locked locked;
      on_image(Detections(found));
    };
  }
  const Unlocked unlocked;
  return predict(self, sources, options);
}

// Each array is converted to its input's type. The outputs keep theirs.
nb::dict run_backend(const NativeBackend& self, nb::handle batch, const nb::args& others) {
  const std::vector<TensorInfo> declared = self.backend->declared_inputs();
  const nb::object contiguous = nb::module_::import_("numpy").attr("ascontiguousarray");
  std::vector<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>> arrays(1 + others.size());
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const TensorInfo& input = declared[std::min(i, declared.size() - 1)];
    arrays[i] = nb::cast<decltype(arrays)::value_type>(
        contiguous(i == 0 ? batch : nb::handle(others[i - 1]), detail::type_name(input.type)));
    inputs.push_back(detail::tensor_over(
        {input.name, input.type, {arrays[i].shape_ptr(), arrays[i].shape_ptr() + arrays[i].ndim()}},
        {static_cast<const std::byte*>(arrays[i].data()), arrays[i].nbytes()}, {}));
  }
  nb::dict outputs;
  for (const Tensor& output : without_gil([&] { return self.backend->run_inputs(inputs); }))
    outputs[output.name.c_str()] = to_typed_view(output);
  return outputs;
}

void bind_backends(nb::module_& module) {
  module.def("thread_count", &detail::runtime_thread_count, "threads"_a);
  module.def("backend_name", &detail::backend_name, "model"_a, "asked"_a);
  module.def("configs_beside", &detail::configs_beside, "model"_a);
  nb::class_<NativeBackend>(module, "OnnxBackend")
      .def(
          "__init__",
          [](NativeBackend* self, const std::filesystem::path& model, const std::string& provider,
             int threads, const std::filesystem::path& library) {
            new (self) NativeBackend{open_onnxruntime(model, {provider, threads, library})};
          },
          "model"_a, "provider"_a, "threads"_a, "library"_a, ReleaseGil())
      .def_prop_ro("input_shape",
                   [](const NativeBackend& self) { return self.backend->input_shape(); })
      .def_prop_ro("description",
                   [](const NativeBackend& self) { return self.backend->description(); })
      .def_prop_ro("metadata", [](const NativeBackend& self) { return self.backend->metadata(); })
      .def_prop_ro("declared_inputs",
                   [](const NativeBackend& self) {
                     nb::list inputs;
                     for (const auto& [name, type, shape] : self.backend->declared_inputs())
                       inputs.append(nb::make_tuple(name, detail::type_name(type), shape));
                     return inputs;
                   })
      .def("run", run_backend, "batch"_a, "others"_a);
}

void bind_detector(nb::module_& module) {
  nb::class_<Prediction>(module, "Prediction", "What `Detector.predict` found.")
      .def_ro("detections", &Prediction::detections)
      .def_ro("scores", &Prediction::scores, "None without ground truth.")
      .def_ro("images", &Prediction::images, "How many, with those that were skipped.")
      .def_ro("frames", &Prediction::frames, "How many of the images are frames of videos.")
      .def_prop_ro(
          "skipped", [](const Prediction& self) { return self.skipped; },
          "The error of each image that could not be read.")
      .def_ro("seconds", &Prediction::seconds)
      .def_ro("network_seconds", &Prediction::network_seconds);

  nb::class_<Detector>(module, "Detector")
      .def(
          "__init__",
          [](Detector* self, nb::handle backend, const nb::dict& settings, int threads,
             nb::handle decoder) {
            const std::shared_ptr<Backend> runner = to_backend(backend);
            const auto own = to_decoder(decoder);
            const Settings given = to_settings(settings);
            const Unlocked unlocked;
            new (self) Detector(runner, own, given, threads);
          },
          "backend"_a, "settings"_a, "threads"_a, "decoder"_a = nb::none())
      .def_prop_ro("description", &Detector::description)
      .def("detections", detect_shapes, "images"_a)
      .def("detect", detect_images, "images"_a)
      .def("predict", predict_sources, "sources"_a, "gt"_a.none(), "scoring"_a, "categories"_a,
           "draw"_a.none(), "draw_min_score"_a, "skip_unreadable"_a, "progress"_a.none(),
           "communicator"_a, "every"_a, "on_image"_a.none())
      .def(
          "preprocess",
          [](const Detector& self, const RgbArray& image) {
            return to_numpy_view(without_gil([&] { return self.preprocess(view_of_rgb(image)); }));
          },
          "image"_a)
      .def(
          "postprocess",
          [](const Detector& self, nb::handle outputs, int width, int height) {
            const std::vector<Tensor> tensors = to_tensors(outputs);
            return unlocked_boxes([&] { return self.postprocess(tensors, {width, height}); });
          },
          "outputs"_a, "width"_a, "height"_a);
}

void bind_boxes(nb::module_& module) {
  module.def(
      "nms",
      [](nb::handle arrays, double iou, bool per_class, size_t max_detections) {
        const std::vector<Detection> boxes = to_detections(arrays);
        return unlocked_boxes([&] { return nms(boxes, {iou, per_class, max_detections}); });
      },
      "boxes"_a, "iou"_a, "per_class"_a, "max_detections"_a);
  module.def(
      "vote_boxes",
      [](nb::handle arrays, double iou, bool per_class, bool wider_face) {
        const std::vector<Detection> boxes = to_detections(arrays);
        return unlocked_boxes([&] { return vote_boxes(boxes, {iou, per_class, wider_face}); });
      },
      "boxes"_a, "iou"_a, "per_class"_a, "wider_face"_a);
  module.def(
      "merge_tiles",
      [](const std::vector<std::array<int, 4>>& rects, const nb::list& found, double iou,
         bool per_class) {
        if (rects.size() != found.size())
          detail::fail("there are {} tiles but boxes for {}", rects.size(), found.size());
        std::vector<Tile> tiles;
        for (const auto& [x1, y1, x2, y2] : rects) {
          if (x1 < 0 || y1 < 0 || x2 <= x1 || y2 <= y1)
            detail::fail("tile {} must be x1, y1, x2, y2 within the image", tiles.size() + 1);
          tiles.push_back({{x1, y1, x2 - x1, y2 - y1}, to_detections(found[tiles.size()])});
        }
        return unlocked_boxes([&] { return merge_tiles(tiles, {iou, per_class}); });
      },
      "tiles_xyxy"_a, "found"_a, "iou"_a, "per_class"_a);

  nb::class_<SniperOptions>(module, "Sniper")
      .def(nb::init<>())
      .def_rw("target_sizes", &SniperOptions::target_sizes)
      .def_rw("valid_ranges", &SniperOptions::valid_ranges)
      .def_rw("chip_size", &SniperOptions::chip_size)
      .def_rw("chip_stride", &SniperOptions::chip_stride)
      .def_rw("nms_iou", &SniperOptions::nms_iou)
      .def_rw("max_per_image", &SniperOptions::max_per_image)
      .def_rw("reference_clipping", &SniperOptions::reference_clipping)
      .def("check", &SniperOptions::check)
      .def(
          "chips",
          [](const SniperOptions& self, int width, int height) {
            std::vector<Detection> boxes;
            for (const Chip& chip : sniper_chips({width, height}, self))
              boxes.push_back({chip.xyxy, 0, static_cast<int>(chip.scale_index)});
            return box_arrays(boxes);
          },
          "width"_a, "height"_a)
      .def(
          "merge",
          [](const SniperOptions& self, int width, int height, const nb::list& chips) {
            std::vector<std::vector<Detection>> found;
            for (const nb::handle arrays : chips) found.push_back(to_detections(arrays));
            return unlocked_boxes([&] { return merge_chips({width, height}, found, self); });
          },
          "width"_a, "height"_a, "found"_a);
}

}  // namespace

std::shared_ptr<const Decoder> to_decoder(nb::handle function) {
  return function.is_none() ? nullptr : std::make_shared<PythonDecoder>(function);
}

void bind_infer(nb::module_& module) {
  bind_backends(module);
  bind_detector(module);
  bind_boxes(module);
}

}  // namespace boresight::python
