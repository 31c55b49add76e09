#include "boresight/core/input_guard.h"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>

#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool ends_in_any(std::filesystem::path file, std::initializer_list<const char*> suffixes) {
  if (file.extension() == ".gz") file.replace_extension();
  return std::ranges::any_of(suffixes, [&](const char* suffix) {
    return strcasecmp(file.extension().c_str(), suffix) == 0;
  });
}

}  // namespace

std::optional<InputGuard::FileId> InputGuard::id_of(const std::filesystem::path& path) {
  struct stat status{};
  // A terminal or /dev/null may well be both read and written.
  if (stat(path.c_str(), &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
    return {};
  return FileId(status.st_dev, status.st_ino);
}

void InputGuard::add(const std::filesystem::path& input) {
  const std::optional<FileId> id = id_of(input);
  if (!id) return;
  std::error_code ignored;
  (is_directory(input, ignored) ? folders_ : files_).insert(*id);
  if (!ends_in_any(input, {".yaml", ".yml", ".data"})) return;
  if (const auto folder = id_of(absolute(input).parent_path())) folders_.insert(*folder);
}

bool InputGuard::is_in_dataset(const std::filesystem::path& file) const {
  if (!ends_in_any(file, {".txt", ".xml", ".yaml", ".yml", ".names", ".data", ".mat", ".npy"}))
    return false;
  for (std::filesystem::path at = file; at.has_relative_path();) {
    at = at.parent_path();
    if (const auto id = id_of(at); id && folders_.contains(*id)) return true;
  }
  return false;
}

void InputGuard::check(const std::filesystem::path& output) const {
  const std::optional<FileId> id = id_of(output);
  if (!id) return;
  std::error_code ignored;
  const std::filesystem::path target = canonical(output, ignored);
  // Either the output or a part of the dataset may be a link to somewhere else.
  if (files_.contains(*id) || is_in_dataset(absolute(output).lexically_normal()) ||
      is_in_dataset(target) ||
      std::ranges::any_of(kinds_, [&](auto is_of_kind) { return is_of_kind(target); })) {
    fail("{}: this is an input too, and the output would overwrite it; write somewhere else",
         printable(output.native()));
  }
}

void require_output_file(const std::filesystem::path& output, const InputGuard& inputs) {
  if (std::error_code ignored; !output.has_filename() || is_directory(output, ignored))
    fail("the output {} is no file's name; name the file to write", quote(output.native()));
  inputs.check(output);
  require_creatable(output);
}

void require_suffix(const std::filesystem::path& output, std::string_view option,
                    const std::vector<std::string>& suffixes) {
  constexpr std::string_view kFormats =
      " .json .jsonl .ndjson .csv .tsv .txt .md .xml .yaml .yml .html .htm .pdf .svg .png .jpg"
      " .jpeg .xls .xlsx .parquet .npy .npz .mat .h5 .pkl .pickle .gz .bz2 .xz .zst .zip .tar .tgz"
      " .onnx .mnn .pt .pth .pt2 .safetensors .tflite .engine ";
  std::string suffix = output.extension().native();
  for (char& c : suffix) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (kFormats.find(' ' + suffix + ' ') == kFormats.npos ||
      std::ranges::count(suffixes, suffix) > 0)
    return;
  fail("{}: {} cannot write a {} file; {}", printable(output.native()), option, suffix,
       suffixes.empty() ? "name a folder" : "end the name in " + joined(suffixes, " or "));
}

}  // namespace boresight::detail
