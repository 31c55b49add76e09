#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "bindings/parts.h"
#include "boresight/checkpoint/keys.h"
#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/store.h"

namespace boresight::python {
namespace {

using ReadBytes = nb::ndarray<nb::numpy, const uint8_t>;
using ReadTensor = std::tuple<std::string, std::string, std::vector<uint64_t>, ReadBytes>;

// The tensors and the JSON of the part that `read` returns.
std::pair<std::vector<ReadTensor>, std::string> read_part(const auto& read) {
  CheckpointPart part = without_gil(read);
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(part.owner),
                          [](void* p) noexcept { delete static_cast<Owner*>(p); });
  std::vector<ReadTensor> tensors;
  for (const auto& [name, dtype, shape, bytes, lent] : part.tensors) {
    tensors.emplace_back(name, dtype, shape, ReadBytes(bytes.data(), {bytes.size()}, owner));
  }
  return {std::move(tensors), std::move(part.json)};
}

using KeyList = std::vector<std::pair<std::string, std::vector<int64_t>>>;

std::vector<detail::KeyShape> key_shapes(const KeyList& pairs) {
  std::vector<detail::KeyShape> keys;
  for (const auto& [name, shape] : pairs) keys.push_back({name, shape});
  return keys;
}

}  // namespace

void bind_checkpoint(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<CheckpointInfo>(module, "CheckpointInfo")
      .def_ro("step", &CheckpointInfo::step)
      .def_ro("epoch", &CheckpointInfo::epoch)
      .def_ro("best", &CheckpointInfo::best)
      .def_ro("final", &CheckpointInfo::final)
      .def_ro("labels", &CheckpointInfo::labels);

  nb::class_<Checkpoint>(module, "Checkpoint")
      .def(nb::init<Path>())
      .def_prop_ro("path", &Checkpoint::path)
      .def_prop_ro("info", &Checkpoint::info, nb::rv_policy::copy)
      .def_prop_ro("parts", &Checkpoint::parts)
      .def("verify", &Checkpoint::verify, ReleaseGil())
      .def("read", [](const Checkpoint& self, std::string_view part) {
        return read_part([&] { return self.read(part); });
      });

  module.def("read_safetensors", [](const Path& file) {
    return read_part([&] { return read_safetensors(file); }).first;
  });
  module.def(
      "find_checkpoint",
      [](const Path& folder, std::string_view which) {
        std::vector<std::string> warnings;
        std::optional<Checkpoint> found = find_checkpoint(folder, which, warnings);
        return std::pair(std::move(found), std::move(warnings));
      },
      ReleaseGil());

  nb::class_<CheckpointStore>(module, "CheckpointStore")
      .def(nb::init<Path, int>())
      .def(
          "resume",
          [](CheckpointStore& self) {
            std::vector<std::string> warnings;
            std::optional<Checkpoint> found = self.resume(warnings);
            return std::pair(std::move(found), std::move(warnings));
          },
          ReleaseGil())
      .def("save",
           [](CheckpointStore& self, const std::vector<PartTuple>& parts, int64_t step,
              int64_t epoch, bool best, bool final) {
             const std::vector<CheckpointPart> views = parts_from(parts);
             const Unlocked unlocked;
             self.save(views, {step, epoch, best, final});
           })
      .def_prop_ro("warnings", &CheckpointStore::warnings)
      .def("wait", &CheckpointStore::wait, ReleaseGil());

  module.def("require_part_name", &detail::require_part_name);
  module.def("is_label", &detail::is_label);
  module.def("list_checkpoints", &list_checkpoints);
  module.def("unwrap_keys", &detail::unwrap_keys);
  module.def("match_keys", [](const KeyList& file, const KeyList& model, bool skip_mismatched,
                              const std::string& source) {
    const auto match =
        detail::match_keys(key_shapes(file), key_shapes(model), skip_mismatched, source);
    return std::tuple(match.loaded, match.missing, match.unexpected, match.mismatched,
                      match.skipped);
  });
}

}  // namespace boresight::python
