#include "boresight/loader/sampler.h"

#include "bindings/support.h"
#include "boresight/loader/visits.h"

namespace boresight::python {

void bind_sampler(nb::module_& module) {
  nb::class_<detail::Visits>(module, "Visits")
      .def("__len__", &detail::Visits::size)
      .def("__getitem__", [](const detail::Visits& self, size_t i) {
        if (i >= self.size()) throw nb::index_error();
        const auto [index, seed, epoch, companions] = self[i];
        return nb::make_tuple(index, seed, epoch, companions);
      });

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
      .def_static("uniform_over",
                  [](std::vector<std::vector<size_t>> classes, size_t draws, uint64_t seed,
                     int rank, int world_size, bool drop_last) {
                    return Sampler::uniform_over(std::move(classes), draws,
                                                 {seed, true, {rank, world_size}, drop_last});
                  })
      .def_static("two_stream",
                  [](std::vector<size_t> first, size_t from_first, std::vector<size_t> second,
                     size_t from_second, size_t batches, uint64_t seed, int rank, int world_size) {
                    return Sampler::two_stream({std::move(first), from_first},
                                               {std::move(second), from_second}, batches,
                                               {seed, true, {rank, world_size}});
                  })
      .def_static("evaluation",
                  [](size_t count, int rank, int world_size) {
                    return Sampler::evaluation(count, {rank, world_size});
                  })
      .def("__len__", &Sampler::size)
      .def("visits", [](const Sampler& self, uint64_t epoch,
                        size_t start) { return detail::Visits(self, epoch, start); })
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
