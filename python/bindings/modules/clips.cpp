#include <nanobind/stl/pair.h>

#include "bindings/instances.h"
#include "bindings/support.h"
#include "boresight/core/memory.h"
#include "boresight/core/text.h"
#include "boresight/loader/clip_evaluator.h"
#include "boresight/loader/clip_reader.h"
#include "boresight/loader/loader.h"

namespace boresight::python {
namespace {

using WritableArray = nb::ndarray<nb::c_contig, nb::device::cpu>;

nb::dlpack::dtype pixel_dtype(const ClipDataset& clips) {
  return clips.options().pixel_type == PixelType::kUint8 ? nb::dtype<uint8_t>()
                                                         : nb::dtype<float>();
}

// A NumPy array of `count` clips that shares `pixels`.
nb::object clip_array(const ClipDataset& clips, const std::shared_ptr<void>& pixels, size_t count) {
  const ClipOptions& options = clips.options();
  const size_t shape[] = {count, 3, static_cast<size_t>(options.clip_length),
                          static_cast<size_t>(options.size.height),
                          static_cast<size_t>(options.size.width)};
  const nb::capsule owner(new std::shared_ptr(pixels),
                          [](void* p) noexcept { delete static_cast<std::shared_ptr<void>*>(p); });
  return nb::cast(
      nb::ndarray<nb::numpy>(pixels.get(), 5, shape, owner, nullptr, pixel_dtype(clips)));
}

nb::dict target_dict(const ClipDataset& clips, ClipTarget target) {
  const size_t count = target.boxes_xyxy.size() / 4;
  nb::dict out;
  out["boxes"] = to_numpy(std::move(target.boxes_xyxy), {count, 4});
  if (clips.is_multi_label()) {
    out["labels"] = to_numpy(std::vector<float>(target.labels.begin(), target.labels.end()),
                             {count, clips.class_count()});
  } else {
    out["labels"] = to_numpy(std::move(target.labels), {count});
  }
  out["width"] = target.frame_size.width;
  out["height"] = target.frame_size.height;
  return out;
}

nb::tuple batch_tuple(const ClipDataset& clips, nb::handle pixels,
                      std::vector<ClipTarget> targets) {
  nb::list ids;
  nb::list dicts;
  for (ClipTarget& target : targets) {
    ids.append(from_id(target.frame_id));
    dicts.append(target_dict(clips, std::move(target)));
  }
  return nb::make_tuple(ids, pixels, dicts);
}

nb::tuple read_clips(const ClipDataset& clips,
                     const std::vector<std::pair<size_t, uint64_t>>& draws) {
  const auto memory = std::make_shared<detail::Column<char>>(draws.size() * clips.clip_bytes());
  std::vector<ClipTarget> targets;
  {
    const Unlocked unlocked;
    detail::ClipReader reader(detail::ClipIndex::of(clips), detail::cache_for(clips.options(), 1));
    for (const auto& [index, seed] : draws) {
      targets.push_back(reader.read(index, seed, &(*memory)[targets.size() * clips.clip_bytes()]));
    }
  }
  return batch_tuple(clips, clip_array(clips, {memory, memory->data()}, draws.size()),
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

std::shared_ptr<void> allocate_in_python(const ClipDataset& clips, nb::handle allocate,
                                         size_t count) {
  const Locked locked;
  PythonMemory memory = {allocate(count)};
  const bool usable = nb::try_cast(memory.object, memory.array, false) && memory.array.is_valid() &&
                      memory.array.dtype() == pixel_dtype(clips) &&
                      memory.array.nbytes() == count * clips.clip_bytes();
  if (!usable) {
    detail::fail(
        "allocate must return a writable, contiguous CPU array of the shape and dtype "
        "that it is given");
  }
  void* const pixels = memory.array.data();
  return {pixels, std::move(memory)};
}

// One pass, which keeps alive the function that its loader borrows.
struct ClipPass {
  ClipDataset clips;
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
    for (const SkippedClip& clip : batch->skipped) {
      skipped.append(nb::make_tuple(from_id(clip.frame_id), from_id(clip.reason)));
    }
    const auto* const supplied = std::get_deleter<PythonMemory>(batch->pixels);
    const nb::object pixels = supplied != nullptr
                                  ? supplied->object
                                  : clip_array(clips, batch->pixels, batch->targets.size());
    return nb::make_tuple(batch_tuple(clips, pixels, std::move(batch->targets)), skipped);
  }
};

struct ClipLoader {
  ClipDataset clips;
  nb::object allocate;
  Loader loader;
};

void bind_clip_dataset(nb::module_& module) {
  nb::class_<ClipOptions>(module, "ClipOptions")
      .def(nb::init<>())
      .def_rw("clip_length", &ClipOptions::clip_length)
      .def_rw("sampling_rate", &ClipOptions::sampling_rate)
      .def_prop_rw(
          "size",
          [](const ClipOptions& self) { return std::pair(self.size.height, self.size.width); },
          [](ClipOptions& self, std::pair<int, int> size) {
            self.size = {size.second, size.first};
          })
      .def_prop_rw(
          "uint8", [](const ClipOptions& self) { return self.pixel_type == PixelType::kUint8; },
          [](ClipOptions& self, bool bytes) {
            self.pixel_type = bytes ? PixelType::kUint8 : PixelType::kFloat32;
          })
      .def_rw("all_frames", &ClipOptions::all_frames)
      .def_rw("num_classes", &ClipOptions::class_count)
      .def_rw("augment", &ClipOptions::augment, nb::arg().none())
      .def_rw("jitter", &ClipOptions::jitter)
      .def_rw("mirror", &ClipOptions::mirror)
      .def_rw("hue", &ClipOptions::hue)
      .def_rw("saturation", &ClipOptions::saturation)
      .def_rw("exposure", &ClipOptions::exposure)
      .def_rw("random_stride", &ClipOptions::random_stride);

  nb::class_<ClipDataset>(module, "ClipDataset")
      .def(nb::init<std::string_view, const std::filesystem::path&, std::string_view,
                    const ClipOptions&>(),
           ReleaseGil())
      .def("__len__", &ClipDataset::size)
      .def_prop_ro("options", &ClipDataset::options)
      .def_prop_ro("warnings", &ClipDataset::warnings)
      .def_prop_ro("is_training_split", &ClipDataset::is_training_split)
      .def("frame_id", &ClipDataset::frame_id)
      .def("read", read_clips)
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

}  // namespace

void bind_clips(nb::module_& module) {
  bind_clip_dataset(module);

  nb::class_<ClipPass>(module, "ClipPass")
      .def("next", &ClipPass::next)
      .def("close", [](ClipPass& self) { self.batches.reset(); }, ReleaseGil());

  nb::class_<ClipLoader>(module, "Loader")
      .def(
          "__init__",
          [](ClipLoader* self, const ClipDataset& clips, const Sampler& sampler, size_t batch_size,
             bool drop_last, int threads, size_t prefetch, bool skip_damaged, nb::handle allocate) {
            LoaderOptions options = {batch_size, drop_last, threads, prefetch, skip_damaged};
            if (!allocate.is_none()) {
              options.allocate = [=](size_t count) {
                return allocate_in_python(clips, allocate, count);
              };
            }
            new (self) ClipLoader{clips, nb::borrow(allocate), Loader(clips, sampler, options)};
          },
          "clips"_a, "sampler"_a, "batch_size"_a, "drop_last"_a, "threads"_a, "prefetch"_a,
          "skip_damaged"_a, "allocate"_a.none())
      .def("__len__", [](const ClipLoader& self) { return self.loader.size(); })
      .def("epoch", [](const ClipLoader& self, uint64_t epoch, size_t start) {
        return ClipPass{self.clips, self.allocate, self.loader.epoch(epoch, start)};
      });
}

}  // namespace boresight::python
