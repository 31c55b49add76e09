#include <nanobind/stl/pair.h>

#include "bindings/dataset.h"
#include "bindings/instances.h"
#include "bindings/support.h"
#include "boresight/loader/augment.h"
#include "boresight/loader/clip_evaluator.h"

namespace boresight::python {

void bind_clips(nb::module_& module) {
  def_size_and_type(nb::class_<ClipOptions>(module, "ClipOptions"))
      .def(nb::init<>())
      .def_rw("clip_length", &ClipOptions::clip_length)
      .def_rw("sampling_rate", &ClipOptions::sampling_rate)
      .def_rw("all_frames", &ClipOptions::all_frames)
      .def_rw("num_classes", &ClipOptions::class_count)
      .def_rw("augment", &ClipOptions::augment, nb::arg().none())
      .def_rw("jitter", &ClipOptions::jitter)
      .def_rw("mirror", &ClipOptions::mirror)
      .def_rw("hue", &ClipOptions::hue)
      .def_rw("saturation", &ClipOptions::saturation)
      .def_rw("exposure", &ClipOptions::exposure)
      .def_rw("random_stride", &ClipOptions::random_stride)
      .def_rw("videos", &ClipOptions::videos)
      .def_rw("skip_unusable", &ClipOptions::skip_unusable)
      .def_rw("fold", &ClipOptions::fold)
      .def_rw("first_second", &ClipOptions::first_second, nb::arg().none())
      .def_rw("frame_rate", &ClipOptions::frame_rate, nb::arg().none());

  nb::class_<ClipDataset>(module, "ClipDataset")
      .def(nb::init<std::string_view, const std::filesystem::path&, std::string_view,
                    const ClipOptions&>(),
           ReleaseGil())
      .def_prop_ro(
          "samples",
          [](const ClipDataset& self) { return AnyDataset{detail::ClipIndex::dataset_of(self)}; })
      .def_prop_ro("options", &ClipDataset::options)
      .def_prop_ro("warnings", &ClipDataset::warnings)
      .def_prop_ro("notes", &ClipDataset::notes)
      .def_prop_ro("is_multi_label", &ClipDataset::is_multi_label)
      .def(
          "evaluator",
          [](const ClipDataset& self, int threads, const nb::kwargs& keywords) {
            const Settings settings = to_settings(keywords);
            const Unlocked unlocked;
            return evaluator_for(self, settings, threads);
          },
          "threads"_a, "settings"_a)
      .def(
          "describe_draw",
          [](const ClipDataset& self, uint64_t seed, int width, int height) {
            const auto [crop, mirrored, colors] =
                detail::draw_view(self.options(), {width, height}, seed);
            return nb::make_tuple(detail::draw_stride(self.options(), seed),
                                  nb::make_tuple(crop.left, crop.top, crop.width, crop.height),
                                  mirrored,
                                  nb::make_tuple(colors.hue, colors.saturation, colors.exposure));
          },
          "The stride, crop, mirror and colour shift of a seed, for comparing with other tools.");
}

}  // namespace boresight::python
