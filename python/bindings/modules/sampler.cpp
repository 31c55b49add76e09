#include "boresight/loader/sampler.h"

#include "bindings/support.h"

namespace boresight::python {

void bind_sampler(nb::module_& module) {
  nb::class_<Sampler>(module, "Sampler")
      .def_static(
          "training",
          [](size_t count, uint64_t seed, bool shuffle, int rank, int world_size, bool drop_last) {
            return Sampler::training(count, {seed, shuffle, {rank, world_size}, drop_last});
          })
      .def_static("uniform",
                  [](nb::handle labels, size_t draws, uint64_t seed, int rank, int world_size,
                     bool drop_last) {
                    return Sampler::uniform(
                        elements<int64_t>(host_array(labels, "labels"), "labels"), draws,
                        {seed, true, {rank, world_size}, drop_last});
                  })
      .def_static("evaluation",
                  [](size_t count, int rank, int world_size) {
                    return Sampler::evaluation(count, {rank, world_size});
                  })
      .def("__len__", &Sampler::size)
      .def("draws", [](const Sampler& self, uint64_t epoch, size_t start) {
        std::vector<uint64_t> pairs;
        for (const Draw& draw : self.draws(epoch, start)) {
          pairs.insert(pairs.end(), {draw.index, draw.seed});
        }
        const size_t count = pairs.size() / 2;
        return to_numpy(std::move(pairs), {count, 2});
      });
}

}  // namespace boresight::python
