#include "boresight/video/video.h"

#include <nanobind/stl/pair.h>

#include "bindings/support.h"
#include "boresight/video/ffmpeg_folder.h"

namespace boresight::python {

void bind_video(nb::module_& module) {
  module.def("suggest_ffmpeg_folder", &detail::suggest_ffmpeg_folder, "folder"_a);
  nb::class_<Video>(module, "Video")
      .def(
          "__init__",
          [](Video* self, const std::filesystem::path& path, int threads, bool skip_unreadable) {
            new (self) Video(path, {threads, skip_unreadable});
          },
          "path"_a, "threads"_a, "skip_unreadable"_a, ReleaseGil())
      .def("copy", [](const Video& self) { return self; })
      .def_prop_ro("frame_size",
                   [](const Video& self) {
                     return std::pair(self.frame_size().width, self.frame_size().height);
                   })
      .def_prop_ro("frame_rate", &Video::frame_rate)
      .def_prop_ro("notes", &Video::notes)
      .def_prop_ro(
          "times",
          [](const Video& self) {
            return nb::ndarray<nb::numpy, const double>(self.times().data(), {self.size()});
          },
          nb::rv_policy::reference_internal)
      .def(
          "read",
          [](const Video& self, size_t frame) {
            Image image;
            {
              const Unlocked unlocked;
              self.read(frame, image);
            }
            return to_numpy(std::move(image.pixels), {static_cast<size_t>(image.size.height),
                                                      static_cast<size_t>(image.size.width), 3});
          },
          "frame"_a)
      .def("close", &Video::close, ReleaseGil());
}

}  // namespace boresight::python
