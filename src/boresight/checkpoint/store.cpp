#include "boresight/checkpoint/store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <future>
#include <set>

#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/safetensors.h"
#include "boresight/checkpoint/snapshot.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight {

namespace fs = std::filesystem;

class CheckpointStore::Impl {
 public:
  Impl(const fs::path& folder, int keep)
      : folder_(created(folder)),
        keep_(keep),
        lock_(folder_ / detail::kStoreLockFile, O_RDWR | O_CREAT) {
    // Unlike flock's, this lock is not inherited by workers that outlive a killed trainer.
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(lock_.descriptor(), F_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
      throw Error(detail::str(
          "{}: another process is writing here. Give each run a folder of its own; the ranks of "
          "one run need a communicator.",
          detail::printable(folder_.native())));
    }
    std::error_code ignored;
    fs::remove_all(folder_ / kWriting, ignored);
    fs::remove_all(folder_ / kRemoving, ignored);
  }

  std::optional<Checkpoint> resume(std::vector<std::string>& warnings) {
    std::optional<Checkpoint> found = find_checkpoint(folder_, "latest", warnings);
    const std::vector<fs::path> paths = list_checkpoints(folder_);
    for (auto path = paths.rbegin(); found && *path != found->path(); ++path) {
      fs::path aside = *path;
      do aside += ".damaged";
      while (fs::exists(aside));
      move(*path, aside);
    }
    relink(readable());
    return found;
  }

  void save(std::span<const CheckpointPart> parts, const CheckpointInfo& info) {
    if (info.step < 0 || info.epoch < 0) detail::fail("a checkpoint's step and epoch count from 0");
    wait();
    snapshot_.take(parts);
    writing_ = std::async(std::launch::async, [this, info] { return write(info); });
  }

  [[nodiscard]] bool busy(int milliseconds = 0) const {
    return writing_.valid() &&
           writing_.wait_for(std::chrono::milliseconds(milliseconds)) != std::future_status::ready;
  }

  std::optional<fs::path> wait() {
    while (busy(50)) detail::check_interrupt();
    return writing_.valid() ? std::optional(writing_.get()) : std::nullopt;
  }

 private:
  static constexpr const char* kWriting = ".writing";
  static constexpr const char* kRemoving = ".removing";

  static fs::path created(const fs::path& folder) {
    std::error_code error;
    fs::path whole = fs::absolute(folder, error);  // The process may change its directory.
    if (!error && fs::create_directories(whole, error)) detail::sync_folder(whole / "..");
    errno = error.value();
    if (error) detail::fail_file(folder, "create");
    return whole;
  }

  static void move(const fs::path& from, const fs::path& to) {
    if (rename(from.c_str(), to.c_str()) != 0) detail::fail_file(to, "create");
  }

  // Newest first. One whose manifest is damaged is neither counted nor pruned.
  [[nodiscard]] std::vector<Checkpoint> readable() const {
    std::vector<Checkpoint> found;
    for (const fs::path& path : list_checkpoints(folder_)) {
      try {
        found.emplace_back(path);
      } catch (const InvalidInput&) {
        continue;
      }
    }
    std::ranges::reverse(found);
    return found;
  }

  // Masks and observers hold infinities by design, so only a new one is a sign of divergence.
  [[nodiscard]] std::vector<std::string> check_finite(const CheckpointInfo& info,
                                                      const Checkpoint* previous) const {
    std::vector<std::string> infinite;
    for (const SavedTensor& tensor : snapshot_.guarded()) {
      const detail::Finiteness state = detail::finiteness(tensor);
      if (state == detail::Finiteness::kFinite) continue;
      const bool nan = state == detail::Finiteness::kNan;
      if (nan || (previous && std::ranges::count(previous->infinite(), tensor.name) == 0)) {
        detail::fail(
            "step {} was not saved: {} holds {}, so training has diverged. {} Try a lower "
            "learning rate.",
            info.step, detail::quote(tensor.name), nan ? "NaN" : "an infinity",
            previous ? detail::printable(previous->path().native()) + " is the last finite one."
                     : "There is no earlier checkpoint.");
      }
      infinite.push_back(tensor.name);
    }
    return infinite;
  }

  void write_files(const CheckpointInfo& info, const std::vector<std::string>& infinite) const {
    const auto put = [&](const std::string& name, std::string_view bytes) {
      detail::File file(folder_ / kWriting / name, O_WRONLY | O_CREAT | O_TRUNC);
      file.write(bytes);
      file.sync();
    };
    detail::JsonWriter json;
    json.key("version").value(detail::kCheckpointVersion).key("step").value(info.step);
    json.key("epoch").value(info.epoch).key("best").value(info.best).key("final").value(info.final);
    json.key("infinite").array(infinite).key("files").begin_object();
    for (const auto& [name, bytes] : snapshot_.files()) {
      put(name, bytes);
      json.key(name).begin_object().key("bytes").value(bytes.size());
      json.key("xxh3").value(detail::file_checksum(bytes)).end_object();
    }
    put(detail::kManifestFile, detail::seal_manifest(json.end_object().end_object().take() + "\n"));
    detail::sync_folder(folder_ / kWriting);
  }

  fs::path write(const CheckpointInfo& info) {
    std::vector<Checkpoint> kept = readable();
    const auto infinite = check_finite(info, kept.empty() ? nullptr : kept.data());
    const std::vector<fs::path> paths = list_checkpoints(folder_);
    const uint64_t last =
        paths.empty() ? 0 : *detail::checkpoint_serial(paths.back().filename().native());
    fs::path target = folder_ / detail::str("{:06}-step-{}", last + 1, info.step);
    try {
      created(folder_ / kWriting);
      write_files(info, infinite);
      move(folder_ / kWriting, target);
    } catch (...) {
      std::error_code ignored;
      fs::remove_all(folder_ / kWriting, ignored);
      throw;
    }
    detail::sync_folder(folder_);
    kept.emplace(kept.begin(), target);
    prune(kept, relink(kept));
    return target;
  }

  // Returns the links' targets. Readers go by manifests, so links may fail, as on FAT.
  std::set<fs::path> relink(const std::vector<Checkpoint>& newest_first) const {
    std::set<fs::path> targets;
    const auto link = [&](const char* name, bool CheckpointInfo::* label) {
      const auto found = std::ranges::find_if(
          newest_first, [&](const Checkpoint& one) { return !label || one.info().*label; });
      std::error_code error;
      if (found == newest_first.end()) {
        if (fs::is_symlink(folder_ / name, error)) fs::remove(folder_ / name, error);
        return;
      }
      targets.insert(found->path());
      if (fs::read_symlink(folder_ / name, error) == found->path().filename()) return;
      fs::remove(folder_ / ".link", error);
      fs::create_directory_symlink(found->path().filename(), folder_ / ".link", error);
      if (!error) fs::rename(folder_ / ".link", folder_ / name, error);
    };
    link("latest", nullptr);
    link("best", &CheckpointInfo::best);
    link("final", &CheckpointInfo::final);
    return targets;
  }

  void prune(const std::vector<Checkpoint>& newest_first, const std::set<fs::path>& linked) const {
    std::set<int64_t> steps;
    for (const Checkpoint& checkpoint : newest_first) {
      const bool recent =
          steps.insert(checkpoint.info().step).second && (keep_ == 0 || std::ssize(steps) <= keep_);
      if (recent || linked.contains(checkpoint.path())) continue;
      // Renamed first, so that a kill leaves no half-removed checkpoint. A failure only costs room.
      std::error_code ignored;
      fs::rename(checkpoint.path(), folder_ / kRemoving, ignored);
      fs::remove_all(folder_ / kRemoving, ignored);
    }
  }

  fs::path folder_;
  int keep_;
  detail::File lock_;
  detail::Snapshot snapshot_;
  std::future<fs::path> writing_;  // Last, for its destructor waits for the thread.
};

CheckpointStore::CheckpointStore(const fs::path& folder, int keep) {
  if (keep < 0) detail::fail("keep is {}; give a count of checkpoints, or 0 for all", keep);
  impl_ = std::make_unique<Impl>(folder, keep);
}

CheckpointStore::~CheckpointStore() = default;

std::optional<Checkpoint> CheckpointStore::resume(std::vector<std::string>& warnings) {
  impl_->wait();
  return impl_->resume(warnings);
}

void CheckpointStore::save(std::span<const CheckpointPart> parts, const CheckpointInfo& info) {
  impl_->save(parts, info);
}

bool CheckpointStore::busy() const { return impl_->busy(); }

std::optional<fs::path> CheckpointStore::wait() { return impl_->wait(); }

}  // namespace boresight
