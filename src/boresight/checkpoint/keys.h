// Pairing a file's tensors with a model's, whatever wrappers either was in.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace boresight::detail {

struct KeyShape {
  std::string name;
  std::vector<int64_t> shape;
};

struct KeyMatch {
  std::vector<std::pair<std::string, std::string>> loaded;  ///< The file's name, and the model's.
  std::vector<std::string> missing;                         ///< Only in the model.
  std::vector<std::string> unexpected;                      ///< Only in the file.
  std::vector<std::string> mismatched;                      ///< The model's names.
  std::string skipped;  ///< A line for each key of the last three lists.
};

/// Pairs keys that are equal but for components "module" (DataParallel, DDP) and "_orig_mod"
/// (torch.compile), at any depth. If none pairs so, the file may hold the model as one child of a
/// larger one, as Lightning's "model." does; that child is then taken. Throws InvalidInput, naming
/// `source`, if two keys claim one place, if none pairs, or if shapes differ and not
/// `skip_mismatched`.
[[nodiscard]] KeyMatch match_keys(const std::vector<KeyShape>& file,
                                  const std::vector<KeyShape>& model, bool skip_mismatched,
                                  const std::string& source);

/// The names without any "_orig_mod", and without each "module." that starts all of them.
[[nodiscard]] std::vector<std::string> unwrap_keys(std::vector<std::string> names);

}  // namespace boresight::detail
