// Reading checkpoints. One is a folder: a manifest, and safetensors and JSON files for its parts.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace boresight {

/// A view of a tensor's elements, row-major and little-endian.
struct SavedTensor {
  std::string name;
  std::string dtype;  ///< As safetensors spells it: "F32", "BF16", "I64", "BOOL" and so on.
  std::vector<uint64_t> shape;
  std::string_view bytes;
  /// The part's `owner` keeps these bytes alive and unchanged, so saving need not copy them.
  bool lent = false;
};

/// One named piece of a checkpoint, such as "model" or "optimizer".
struct CheckpointPart {
  std::string name;  ///< Letters, digits, "_" and "-".
  std::vector<SavedTensor> tensors;
  std::string json;  ///< Whatever else the part holds, or empty.
  /// Refuse to save if a tensor holds NaN, or an infinity where the previous checkpoint had none.
  bool must_be_finite = true;
  std::shared_ptr<const void> owner;  ///< Keeps alive the bytes that were read, or that are lent.

  /// Throws InvalidInput if there is no such tensor.
  [[nodiscard]] const SavedTensor& tensor(std::string_view tensor_name) const;
};

struct CheckpointInfo {
  int64_t step = 0;
  int64_t epoch = 0;  ///< How many were finished.
  bool best = false;  ///< When it was saved. It stays the best until a later one says otherwise.
  bool final = false;
  /// Gives "best", "highest-NAME" or "lowest-NAME" to the newest checkpoint of a step, which is
  /// this one's or an earlier one. A checkpoint is never pruned while it has a label.
  std::map<std::string, int64_t> labels;
};

/// Whatever finds a changed, cut or missing file throws InvalidInput that names it.
class Checkpoint {
 public:
  /// Reads the manifest only.
  explicit Checkpoint(std::filesystem::path folder);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const CheckpointInfo& info() const { return info_; }
  [[nodiscard]] std::vector<std::string> parts() const;
  [[nodiscard]] bool has(std::string_view part) const;
  /// The size of the parts' files.
  [[nodiscard]] uint64_t bytes() const;

  /// The tensors, as "part/name", that had to be finite but held an infinity from the start.
  [[nodiscard]] const std::vector<std::string>& infinite() const { return infinite_; }

  /// Checks the part's files as it reads them.
  [[nodiscard]] CheckpointPart read(std::string_view part) const;
  /// Checks every file.
  void verify() const;

 private:
  struct Entry {
    uint64_t bytes = 0;
    std::string checksum;
  };
  // Checks a file. With `keep`, points it at the content, which the result owns.
  std::shared_ptr<const void> scan(const std::string& name, std::string_view* keep) const;

  std::filesystem::path path_;
  CheckpointInfo info_;
  std::map<std::string, Entry> files_;
  std::vector<std::string> infinite_;
};

/// The committed checkpoints' folders in a store or in a run's folder, oldest first.
[[nodiscard]] std::vector<std::filesystem::path> list_checkpoints(
    const std::filesystem::path& folder);

/// The sound checkpoint of a store or a run that is `which`: "latest", "best", "final", or a label
/// such as "lowest-HD95".
///
/// Each damaged one that is passed over adds a line to `warnings`. Empty if none was ever saved.
/// Throws InvalidInput if only damaged ones remain.
[[nodiscard]] std::optional<Checkpoint> find_checkpoint(const std::filesystem::path& folder,
                                                        std::string_view which,
                                                        std::vector<std::string>& warnings);

/// The tensors of any safetensors file.
[[nodiscard]] CheckpointPart read_safetensors(const std::filesystem::path& file);

}  // namespace boresight
