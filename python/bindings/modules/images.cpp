#include <nanobind/stl/pair.h>

#include "bindings/dataset.h"
#include "bindings/instances.h"
#include "boresight/core/file.h"
#include "boresight/image/codec.h"
#include "boresight/io/file_names.h"
#include "boresight/loader/image_index.h"

namespace boresight::python {

void bind_images(nb::module_& module) {
  nb::class_<ImageAugmentation>(module, "ImageAugmentation")
      .def(nb::init<>())
      .def_rw("mosaic", &ImageAugmentation::mosaic)
      .def_rw("mixup", &ImageAugmentation::mixup)
      .def_rw("scale", &ImageAugmentation::scale)
      .def_rw("shift", &ImageAugmentation::shift)
      .def_rw("rotation", &ImageAugmentation::rotation)
      .def_rw("mirror", &ImageAugmentation::mirror)
      .def_rw("hue", &ImageAugmentation::hue)
      .def_rw("saturation", &ImageAugmentation::saturation)
      .def_rw("exposure", &ImageAugmentation::exposure)
      .def_rw("min_visible", &ImageAugmentation::min_visible);

  def_size_and_type(nb::class_<ImageOptions>(module, "ImageOptions"))
      .def(nb::init<>())
      .def_rw("fit", &ImageOptions::fit)
      .def_rw("pad", &ImageOptions::pad)
      .def_rw("shapes", &ImageOptions::shapes)
      .def_rw("flip_idx", &ImageOptions::flip_idx)
      .def_rw("image_dir", &ImageOptions::image_dir)
      .def_rw("image_ids", &ImageOptions::image_ids, nb::arg().none())
      .def_rw("augment", &ImageOptions::augment, nb::arg().none())
      .def_rw("augmentation", &ImageOptions::augmentation);

  nb::class_<ImageDataset>(module, "ImageDataset")
      .def(nb::init<const GroundTruth&, const ImageOptions&>())
      .def_static("open",
                  [](const std::filesystem::path& path, const nb::dict& keywords,
                     const ImageOptions& given) {
                    const Settings settings = to_settings(keywords);
                    const Unlocked unlocked;
                    return ImageDataset::open(path, settings, given);
                  })
      .def("changed", &ImageDataset::changed)
      .def_prop_ro(
          "samples",
          [](const ImageDataset& self) { return AnyDataset{detail::ImageSamples::of(self)}; })
      .def_prop_ro("options", &ImageDataset::options)
      .def_prop_ro("warnings", &ImageDataset::warnings)
      .def_prop_ro("ground_truth", &ImageDataset::ground_truth, nb::rv_policy::copy)
      .def_prop_ro("classes",
                   [](const ImageDataset& self) {
                     std::vector<std::pair<Id, Id>> classes;
                     for (const Category& one : self.classes())
                       classes.emplace_back(one.id, one.name);
                     return classes;
                   })
      .def(
          "prediction",
          [](const ImageDataset& self, const Id& image_id, int width, int height, nb::handle boxes,
             nb::handle scores, nb::handle labels, nb::handle masks, nb::handle keypoints,
             nb::handle rotated_boxes) {
            const OwnedInstances found({.boxes_xyxy = boxes,
                                        .scores = scores,
                                        .category_ids = labels,
                                        .masks = masks,
                                        .keypoints = keypoints,
                                        .rotated_boxes = rotated_boxes});
            const Unlocked unlocked;
            return self.prediction(image_id, {width, height}, found.view());
          },
          "image_id"_a, "width"_a, "height"_a, "boxes"_a.none(), "scores"_a, "labels"_a,
          "masks"_a.none(), "keypoints"_a.none(), "rotated_boxes"_a.none())
      .def(
          "sheet",
          [](const ImageDataset& self, const std::optional<std::filesystem::path>& path,
             size_t count, uint64_t seed, uint64_t epoch) {
            Image sheet;
            {
              const Unlocked unlocked;
              sheet = self.sheet(count, seed, epoch);
              if (path) {
                const bool png = detail::extension_of(*path) == ".png";
                detail::write_file(*path,
                                   png ? detail::encode_png(sheet) : detail::encode_jpeg(sheet));
              }
            }
            return to_numpy(std::move(sheet.pixels), {static_cast<size_t>(sheet.size.height),
                                                      static_cast<size_t>(sheet.size.width), 3});
          },
          "path"_a.none(), "count"_a, "seed"_a, "epoch"_a);
}

}  // namespace boresight::python
