#include "boresight/checkpoint/checkpoint.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "boresight/checkpoint/index.h"
#include "boresight/checkpoint/json.h"
#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/safetensors.h"
#include "boresight/core/bytes.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/memory.h"
#include "boresight/core/text.h"

namespace boresight {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::printable;

// A lost file or a bad sector is damage. Other refusals, such as permissions, may pass.
void read_or_report_damage(const fs::path& file, const auto& read) {
  try {
    read();
  } catch (const FileError& error) {
    if (error.code() == ENOENT) fail("{}: the file is missing", printable(file.native()));
    if (error.code() == EIO) throw InvalidInput(error.what());
    throw;
  }
}

}  // namespace

const SavedTensor& CheckpointPart::tensor(std::string_view tensor_name) const {
  const auto found = std::ranges::find(tensors, tensor_name, &SavedTensor::name);
  if (found == tensors.end()) {
    fail("the part {} has no tensor {}", detail::quote(name), detail::quote(tensor_name));
  }
  return *found;
}

Checkpoint::Checkpoint(fs::path folder) : path_(std::move(folder)) {
  const fs::path file = path_ / detail::kManifestFile;
  const std::string source = printable(file.native());
  std::string text;
  read_or_report_damage(file, [&] { text = detail::read_file(file); });
  const size_t seal = std::min(text.size(), detail::seal_manifest("").size());
  if (text != detail::seal_manifest(std::string_view(text).substr(seal))) {
    fail("{}: the file is damaged: its checksum does not match", source);
  }
  detail::read_json(text, source, [&](const detail::Json& manifest) {
    using detail::count_at;
    if (count_at(manifest, "version") != detail::kCheckpointVersion) {
      // Not InvalidInput, which would pass for damage and send a run back to an older checkpoint.
      throw Error(detail::str("{}: format version {} needs a newer Boresight than {}", source,
                              count_at(manifest, "version"), detail::version()));
    }
    info_ = {count_at(manifest, "step"), count_at(manifest, "epoch"),
             manifest.at("best").get<bool>(), manifest.at("final").get<bool>()};
    const detail::Json labels = manifest.value("labels", detail::Json::object());
    for (const auto& [label, step] : labels.items()) {
      if (!detail::is_label(label)) fail("{}: {} is not a label", source, detail::quote(label));
      info_.labels[label] = detail::as_count(step, label);
    }
    for (const auto& [name, entry] : manifest.at("files").items()) {
      const std::string part = name.substr(0, name.find('.'));
      if (!detail::is_part_name(part) ||
          (name != part + ".json" && name != part + ".safetensors")) {
        fail("{}: {} is not the file of a part", source, detail::quote(name));
      }
      files_[name] = {static_cast<uint64_t>(count_at(entry, "bytes")),
                      entry.at("xxh3").get<std::string>()};
    }
    infinite_ = manifest.at("infinite").get<std::vector<std::string>>();
  });
}

std::vector<std::string> Checkpoint::parts() const {
  std::vector<std::string> names;
  for (const auto& [file, entry] : files_) {
    const std::string name = file.substr(0, file.find('.'));
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  return names;
}

bool Checkpoint::has(std::string_view part) const {
  const std::string name(part);
  return files_.contains(name + ".json") || files_.contains(name + ".safetensors");
}

uint64_t Checkpoint::bytes() const {
  uint64_t total = 0;
  for (const auto& [file, entry] : files_) total += entry.bytes;
  return total;
}

std::shared_ptr<const void> Checkpoint::scan(const std::string& name,
                                             std::string_view* keep) const {
  const Entry& entry = files_.at(name);
  const fs::path path = path_ / name;
  const auto buffer = std::make_shared<detail::Column<char>>();
  read_or_report_damage(path, [&] {
    const detail::File file(path, O_RDONLY);
    if (file.size() != entry.bytes) {
      fail("{}: the file is damaged: it has {} bytes, and had {}", printable(path.native()),
           file.size(), entry.bytes);
    }
    buffer->resize(keep ? entry.bytes : std::min<uint64_t>(entry.bytes, detail::kChecksumBlock));
    uint64_t sum = 0;
    for (uint64_t at = 0; at < entry.bytes; at += detail::kChecksumBlock) {
      const std::span<char> block(buffer->data() + (keep ? at : 0),
                                  std::min<uint64_t>(detail::kChecksumBlock, entry.bytes - at));
      file.read_at(at, block);
      sum = detail::checksum({block.data(), block.size()}, sum);
      detail::check_interrupt();
    }
    if (detail::str("{:016x}", sum) != entry.checksum) {
      fail("{}: the file is damaged: its checksum does not match", printable(path.native()));
    }
  });
  if (keep) *keep = {buffer->data(), buffer->size()};
  return buffer;
}

CheckpointPart Checkpoint::read(std::string_view part) const {
  CheckpointPart result{std::string(part)};
  if (!has(part)) {
    std::string names;
    for (const std::string& name : parts()) names += (names.empty() ? "" : ", ") + name;
    fail("{}: there is no part {}; it has {}", printable(path_.native()), detail::quote(part),
         names);
  }
  std::string_view bytes;
  if (const std::string file = result.name + ".json"; files_.contains(file)) {
    const auto owner = scan(file, &bytes);
    result.json = bytes;
  }
  if (const std::string file = result.name + ".safetensors"; files_.contains(file)) {
    result.owner = scan(file, &bytes);
    result.tensors = detail::parse_safetensors(bytes, printable((path_ / file).native()));
  }
  return result;
}

void Checkpoint::verify() const {
  for (const auto& [file, entry] : files_) scan(file, nullptr);
}

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::error_code error;
  const fs::path store =
      fs::is_directory(folder / "checkpoints", error) ? folder / "checkpoints" : folder;
  std::map<std::pair<uint64_t, fs::path>, fs::path> sorted;
  for (fs::directory_iterator entry(store, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (const auto serial = detail::checkpoint_serial(path.filename().native())) {
      sorted[{*serial, path}] = path;
    }
  }
  if (error && error.value() != ENOENT) {
    errno = error.value();
    detail::fail_file(store, "list");
  }
  std::vector<fs::path> paths;
  for (const auto& [key, path] : sorted) paths.push_back(path);
  return paths;
}

std::optional<Checkpoint> find_checkpoint(const fs::path& folder, std::string_view which,
                                          std::vector<std::string>& warnings) {
  const std::string label = detail::as_label(std::string(which));
  std::vector<Checkpoint> candidates;                    // Oldest first,
  std::vector<std::pair<uint64_t, std::string>> damage;  // and by serial number.
  const auto serial_of = [](const fs::path& path) {
    return *detail::checkpoint_serial(path.filename().native());
  };
  for (const fs::path& path : list_checkpoints(folder)) {
    try {
      candidates.emplace_back(path);
    } catch (const InvalidInput& error) {
      damage.emplace_back(serial_of(path), error.what());
    }
  }
  for (bool first = true;; first = false) {
    detail::CheckpointIndex index;
    for (const Checkpoint& one : candidates) index.add(one.path(), one.info());
    if (!index.links().contains(label)) {
      if (!first || label == "latest" || label == "best" || label == "final") break;
      std::set<std::string> names = {"latest", "best", "final"};
      for (const auto& [name, path] : index.links()) names.insert(printable(name));
      fail("{}: {} names no checkpoint; give one of {}", printable(folder.native()),
           detail::quote(which), detail::joined({names.begin(), names.end()}));
    }
    const auto found = std::ranges::find(candidates, index.links().at(label), &Checkpoint::path);
    try {
      found->verify();
    } catch (const InvalidInput& error) {
      damage.emplace_back(serial_of(found->path()), error.what());
      candidates.erase(found);
      continue;
    }
    for (const auto& [serial, problem] : damage) {
      if (serial < serial_of(found->path())) continue;
      warnings.push_back(detail::str("{}. Falling back to {}, from step {}.", problem,
                                     found->path().filename().native(), found->info().step));
    }
    return *found;
  }
  if (damage.empty()) return std::nullopt;
  std::string problems;
  for (const auto& [serial, problem] : damage) problems += "\n  " + problem;
  fail("{}: no sound {} checkpoint is left. Restore one from a backup, or start in a new folder.{}",
       printable(folder.native()), which, problems);
}

CheckpointPart read_safetensors(const fs::path& file) {
  const detail::File input(file, O_RDONLY);
  const auto buffer = std::make_shared<detail::Column<char>>(input.size());
  input.read_at(0, *buffer);
  return {.name = file.stem().native(),
          .tensors =
              detail::parse_safetensors({buffer->data(), buffer->size()}, printable(file.native())),
          .owner = buffer};
}

}  // namespace boresight
