#include "boresight/checkpoint/store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <future>
#include <tuple>

#include "boresight/checkpoint/index.h"
#include "boresight/checkpoint/links.h"
#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/safetensors.h"
#include "boresight/checkpoint/snapshot.h"
#include "boresight/checkpoint/writer_lock.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight {

namespace fs = std::filesystem;

class CheckpointStore::Impl {
 public:
  Impl(const fs::path& folder, int keep) : folder_(created(folder)), keep_(keep), lock_(folder_) {
    if (!lock_.problem().empty()) opening_warnings.push_back(lock_.problem());
    remove_temporaries();
    require_folder_renames();
    detail::undo_copied_links(folder_, opening_warnings);
    read_manifests();
  }

  [[nodiscard]] bool forked() const { return getpid() != process_; }

  std::optional<Checkpoint> resume(std::vector<std::string>& warnings) {
    require_owner();
    wait();
    std::optional<Checkpoint> found = find_checkpoint(folder_, "latest", warnings);
    const std::vector<fs::path> paths = list_checkpoints(folder_);
    for (auto path = paths.rbegin(); found && *path != found->path(); ++path) {
      detail::set_aside(*path, ".damaged");
    }
    read_manifests();
    return found;
  }

  void save(std::span<const CheckpointPart> parts, const CheckpointInfo& info) {
    require_owner();
    if (info.step < 0 || info.epoch < 0) detail::fail("a checkpoint's step and epoch count from 0");
    for (const auto& [label, step] : info.labels) {
      if (!detail::is_label(label) || step < 0) {
        detail::fail("{} cannot label step {}; use best, highest-NAME or lowest-NAME",
                     detail::quote(label), step);
      }
    }
    wait();
    snapshot_.take(parts);
    writing_ = std::async(std::launch::async, [this, info] { return write(info); });
  }

  [[nodiscard]] bool busy(int milliseconds = 0) const {
    return writing_.valid() && !forked() &&
           writing_.wait_for(std::chrono::milliseconds(milliseconds)) != std::future_status::ready;
  }

  std::optional<fs::path> wait() {
    if (!writing_.valid() || forked()) return std::nullopt;
    while (busy(50)) detail::check_interrupt();
    snapshot_.release();  // Here and not in the writing thread, for a lender may need Python.
    return writing_.get();
  }

  std::vector<std::string> opening_warnings;

 private:
  static constexpr const char* kWriting = detail::kWritingFolder;

  static fs::path created(const fs::path& folder) {
    std::error_code error;
    fs::path whole = fs::absolute(folder, error);  // The process may change its directory.
    if (!error && fs::create_directories(whole, error)) detail::sync_folder(whole / "..");
    errno = error.value();
    if (error) detail::fail_file(folder, "create");
    return whole;
  }

  void require_owner() const {
    if (forked()) {
      throw Error(detail::str("{}: only the process that opened it can write here, not a fork",
                              detail::printable(folder_.native())));
    }
  }

  void remove_temporaries() const {
    std::error_code ignored;
    fs::remove_all(folder_ / kWriting, ignored);
    fs::remove_all(folder_ / detail::kRemovingFolder, ignored);
  }

  // Some mounts of object stores rename only files. Better to learn that now than after an epoch.
  void require_folder_renames() const {
    std::error_code error;
    if (!fs::create_directories(folder_ / kWriting / "probe", error)) return;  // The disk is full.
    fs::rename(folder_ / kWriting, folder_ / detail::kRemovingFolder, error);
    remove_temporaries();
    if (!error) return;
    throw FileError(detail::str("{}: cannot rename a folder here ({}), which committing a "
                                "checkpoint needs. Use a local disk, and copy the run from there.",
                                detail::printable(folder_.native()), error.message()),
                    error.value());
  }

  // A checkpoint whose manifest is damaged is neither counted nor pruned.
  void read_manifests() {
    index_ = detail::CheckpointIndex(keep_);
    newest_.reset();
    serial_ = 0;
    for (const fs::path& path : list_checkpoints(folder_)) {
      serial_ = *detail::checkpoint_serial(path.filename().native());
      try {
        newest_ = Checkpoint(path);
        index_.add(path, newest_->info());
      } catch (const InvalidInput&) {
        continue;
      }
    }
    detail::remove_stale_links(folder_, index_.links());
    detail::write_links(folder_, index_.links());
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
    const auto put = [&](const std::string& name, const std::vector<std::string_view>& pieces) {
      detail::File file(folder_ / kWriting / name, O_WRONLY | O_CREAT | O_TRUNC);
      for (const std::string_view piece : pieces) file.write(piece);
      file.sync();
      return file.size();
    };
    detail::JsonWriter json;
    json.key("version").value(detail::kCheckpointVersion).key("step").value(info.step);
    json.key("epoch").value(info.epoch).key("best").value(info.best).key("final").value(info.final);
    json.key("labels").begin_object();
    for (const auto& [label, step] : info.labels) json.key(label).value(step);
    json.end_object().key("infinite").array(infinite).key("files").begin_object();
    for (const auto& [name, pieces] : snapshot_.files()) {
      json.key(name).begin_object().key("bytes").value(put(name, pieces));
      json.key("xxh3").value(detail::file_checksum(pieces)).end_object();
    }
    put(detail::kManifestFile,
        {detail::seal_manifest(json.end_object().end_object().take() + "\n")});
    detail::sync_folder(folder_ / kWriting);
  }

  fs::path write(const CheckpointInfo& info) {
    created(folder_);
    lock_.confirm();
    // If the user has deleted a checkpoint that we rely on, an older one takes its place.
    if (!std::ranges::all_of(index_.links(), [](const auto& link) {
          std::error_code ignored;
          return fs::exists(link.second, ignored);
        })) {
      read_manifests();
    }
    const auto infinite = check_finite(info, newest_ ? &*newest_ : nullptr);
    fs::path target = folder_ / detail::checkpoint_name(serial_ + 1, info.step);
    try {
      created(folder_ / kWriting);
      write_files(info, infinite);
      detail::move_folder(folder_ / kWriting, target);
    } catch (...) {
      remove_temporaries();
      throw;
    }
    ++serial_;
    newest_ = Checkpoint(target);
    index_.add(target, info);
    detail::sync_folder(folder_);
    detail::write_links(folder_, index_.links());
    for (const fs::path& path : index_.take_surplus()) detail::remove_checkpoint(path);
    return target;
  }

  fs::path folder_;
  int keep_;
  pid_t process_ = getpid();
  detail::WriterLock lock_;
  detail::CheckpointIndex index_;
  std::optional<Checkpoint> newest_;
  uint64_t serial_ = 0;  // The highest in the folder.
  detail::Snapshot snapshot_;
  std::future<fs::path> writing_;  // Last, for its destructor waits for the thread.
};

CheckpointStore::CheckpointStore(const fs::path& folder, int keep) {
  if (keep < 0) detail::fail("keep is {}; give a count of checkpoints, or 0 for all", keep);
  impl_ = std::make_unique<Impl>(folder, keep);
}

CheckpointStore::~CheckpointStore() {
  // A forked child has neither the writing thread to join nor the snapshot's memory to free.
  if (impl_->forked()) std::ignore = impl_.release();
}

const std::vector<std::string>& CheckpointStore::warnings() const {
  return impl_->opening_warnings;
}

std::optional<Checkpoint> CheckpointStore::resume(std::vector<std::string>& warnings) {
  return impl_->resume(warnings);
}

void CheckpointStore::save(std::span<const CheckpointPart> parts, const CheckpointInfo& info) {
  impl_->save(parts, info);
}

bool CheckpointStore::busy() const { return impl_->busy(); }

std::optional<fs::path> CheckpointStore::wait() { return impl_->wait(); }

}  // namespace boresight
