// Keeps a command from overwriting what it reads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace boresight::detail {

/// Files are told apart by device and inode, so no link or other spelling of a path gets past it.
class InputGuard {
 public:
  InputGuard() = default;
  InputGuard(std::initializer_list<std::filesystem::path> inputs) {
    for (const std::filesystem::path& input : inputs) add(input);
  }

  /// A file, or a dataset: a folder, or a YAML or .data file, which stands for its folder too. A
  /// dataset's inputs are the annotation files at any depth, known by their suffixes. Pictures and
  /// JSON files are not among them, since earlier outputs may lie among them. A path that
  /// does not exist is passed over.
  void add(const std::filesystem::path& input);

  /// Every file of a kind, wherever it lies: for pictures, where the output is none.
  void add_kind(bool (*is_of_kind)(const std::filesystem::path&)) { kinds_.push_back(is_of_kind); }

  /// Throws InvalidInput if writing `output` would replace an input.
  void check(const std::filesystem::path& output) const;

 private:
  using FileId = std::pair<uint64_t, uint64_t>;
  [[nodiscard]] static std::optional<FileId> id_of(const std::filesystem::path& path);
  [[nodiscard]] bool is_in_dataset(const std::filesystem::path& file) const;

  std::set<FileId> files_;
  std::set<FileId> folders_;
  std::vector<bool (*)(const std::filesystem::path&)> kinds_;
};

/// Throws unless a file can be written at `output`, and is none of `inputs`. Call it before long
/// work.
void require_output_file(const std::filesystem::path& output, const InputGuard& inputs);

/// Throws if `output` ends in a well-known suffix that is not among `suffixes`, which is empty for
/// a folder. `option` is the flag or keyword that gave it.
void require_suffix(const std::filesystem::path& output, std::string_view option,
                    const std::vector<std::string>& suffixes);

}  // namespace boresight::detail
