#include <nanobind/stl/tuple.h>

#include "bindings/dataset.h"
#include "bindings/instances.h"
#include "bindings/support.h"
#include "boresight/core/memory.h"
#include "boresight/core/text.h"
#include "boresight/loader/loader.h"

namespace boresight::python {
namespace {

using WritableArray = nb::ndarray<nb::c_contig, nb::device::cpu>;

nb::dlpack::dtype pixel_dtype(const AnyDataset& data) {
  return data.traits.pixel_type == PixelType::kUint8 ? nb::dtype<uint8_t>() : nb::dtype<float>();
}

// A NumPy array of `count` samples that shares `pixels`.
nb::object sample_array(const AnyDataset& data, const std::shared_ptr<void>& pixels, size_t count) {
  std::vector<size_t> shape = data.traits.shape;
  shape.insert(shape.begin(), count);
  const nb::capsule owner(new std::shared_ptr(pixels),
                          [](void* p) noexcept { delete static_cast<std::shared_ptr<void>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy>(pixels.get(), shape.size(), shape.data(), owner, nullptr,
                                         pixel_dtype(data)));
}

nb::dict target_dict(const AnyDataset& data, ClipTarget target) {
  const size_t count = target.boxes_xyxy.size() / 4;
  nb::dict out;
  out["boxes"] = to_numpy(std::move(target.boxes_xyxy), {count, 4});
  if (data.traits.flags_per_box > 0) {
    out["labels"] = to_numpy(std::vector<float>(target.labels.begin(), target.labels.end()),
                             {count, data.traits.flags_per_box});
  } else {
    out["labels"] = to_numpy(std::move(target.labels), {count});
  }
  if (const std::vector<size_t>& shape = data.traits.shape; data.traits.has_masks)
    out["masks"] = to_numpy(std::move(target.masks), {count, shape[1], shape[2]});
  if (const size_t points = data.traits.keypoints_per_box; points > 0)
    out["keypoints"] = to_numpy(std::move(target.keypoints), {count, points, 3});
  if (data.traits.has_rotated_boxes)
    out["rotated_boxes"] = to_numpy(std::move(target.rotated_boxes), {count, 4, 2});
  out["width"] = target.frame_size.width;
  out["height"] = target.frame_size.height;
  return out;
}

nb::tuple batch_tuple(const AnyDataset& data, nb::handle pixels, std::vector<ClipTarget> targets) {
  nb::list ids;
  nb::list dicts;
  for (ClipTarget& target : targets) {
    ids.append(from_id(target.frame_id));
    dicts.append(target_dict(data, std::move(target)));
  }
  return nb::make_tuple(ids, pixels, dicts);
}

using VisitTuple = std::tuple<size_t, uint64_t, uint64_t, std::vector<size_t>>;

nb::tuple read_samples(const AnyDataset& data, const std::vector<VisitTuple>& draws) {
  const auto memory =
      std::make_shared<detail::Column<char>>(draws.size() * data.traits.sample_bytes());
  std::vector<ClipTarget> targets;
  {
    const Unlocked unlocked;
    const auto readers = data.dataset->readers(1, nullptr);
    for (const auto& [index, seed, epoch, companions] : draws) {
      targets.push_back(readers[0]->read({index, seed, epoch, companions},
                                         &(*memory)[targets.size() * data.traits.sample_bytes()]));
    }
  }
  return batch_tuple(data, sample_array(data, {memory, memory->data()}, draws.size()),
                     std::move(targets));
}

// The deleter of a batch's memory that belongs to a Python object.
struct PythonMemory {
  nb::object object;
  WritableArray array;

  void operator()(void* /*memory*/) {
    const Locked locked;
    array = {};
    object.reset();
  }
};

std::shared_ptr<void> allocate_in_python(const AnyDataset& data, nb::handle allocate,
                                         size_t count) {
  const Locked locked;
  PythonMemory memory = {allocate(count)};
  const bool usable = nb::try_cast(memory.object, memory.array, false) && memory.array.is_valid() &&
                      memory.array.dtype() == pixel_dtype(data) &&
                      memory.array.nbytes() == count * data.traits.sample_bytes();
  if (!usable) {
    detail::fail(
        "allocate must return a writable, contiguous CPU array of the shape and dtype "
        "that it is given");
  }
  void* const pixels = memory.array.data();
  return {pixels, std::move(memory)};
}

// One pass, which keeps alive the function that its loader borrows.
struct LoaderPass {
  AnyDataset data;
  nb::object allocate;
  std::optional<ClipBatches> batches;

  nb::object next() {
    std::optional<ClipBatch> batch;
    {
      const Unlocked unlocked;
      if (batches) batch = batches->next();
    }
    if (!batch) return nb::none();
    nb::list skipped;
    for (const SkippedClip& sample : batch->skipped) {
      skipped.append(nb::make_tuple(from_id(sample.frame_id), from_id(sample.reason)));
    }
    const auto* const supplied = std::get_deleter<PythonMemory>(batch->pixels);
    const nb::object pixels = supplied != nullptr
                                  ? supplied->object
                                  : sample_array(data, batch->pixels, batch->targets.size());
    return nb::make_tuple(batch_tuple(data, pixels, std::move(batch->targets)), skipped);
  }
};

struct BoundLoader {
  AnyDataset data;
  nb::object allocate;
  Loader loader;
};

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<AnyDataset>(module, "Dataset")
      .def("__len__", [](const AnyDataset& self) { return self.dataset->size(); })
      .def("id", [](const AnyDataset& self, size_t index) { return self.dataset->id(index); })
      .def("read", read_samples)
      .def_prop_ro("noun", [](const AnyDataset& self) { return self.traits.noun; })
      .def_prop_ro("shape", [](const AnyDataset& self) { return self.traits.shape; })
      .def_prop_ro(
          "uint8",
          [](const AnyDataset& self) { return self.traits.pixel_type == PixelType::kUint8; })
      .def_prop_ro("training", [](const AnyDataset& self) { return self.traits.training; })
      .def_prop_ro("augmented", [](const AnyDataset& self) { return self.traits.augmented; });

  nb::class_<LoaderPass>(module, "LoaderPass")
      .def("next", &LoaderPass::next)
      .def("close", [](LoaderPass& self) { self.batches.reset(); }, ReleaseGil());

  nb::class_<BoundLoader>(module, "Loader")
      .def(
          "__init__",
          [](BoundLoader* self, const AnyDataset& data, const Sampler& sampler, size_t batch_size,
             bool drop_last, int threads, size_t prefetch, bool skip_damaged, nb::handle allocate) {
            LoaderOptions options = {batch_size, drop_last, threads, prefetch, skip_damaged};
            if (!allocate.is_none()) {
              options.allocate = [=](size_t count) {
                return allocate_in_python(data, allocate, count);
              };
            }
            new (self)
                BoundLoader{data, nb::borrow(allocate), Loader(data.dataset, sampler, options)};
          },
          "data"_a, "sampler"_a, "batch_size"_a, "drop_last"_a, "threads"_a, "prefetch"_a,
          "skip_damaged"_a, "allocate"_a.none())
      .def("__len__", [](const BoundLoader& self) { return self.loader.size(); })
      .def("epoch", [](const BoundLoader& self, uint64_t epoch, size_t start) {
        return LoaderPass{self.data, self.allocate, self.loader.epoch(epoch, start)};
      });
}

}  // namespace boresight::python
