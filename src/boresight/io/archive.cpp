#include "boresight/io/archive.h"

#include <zlib.h>

#include <memory>
#include <tuple>

#include "boresight/core/text.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {

void refuse_archive(const std::filesystem::path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return;
  // zlib reads a plain file as it is, so this also sees a tar inside gzip.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  std::string head(512, '\0');
  if (!file || gzread(file.get(), head.data(), head.size()) <= 0) return;
  using namespace std::string_view_literals;
  constexpr std::tuple<const char*, size_t, std::string_view> kSignatures[] = {
      {"zip", 0, "PK\x03\x04"},    {"tar", 257, "ustar\0"sv},
      {"tar", 257, "ustar  \0"sv}, {"7z", 0, "7z\xBC\xAF"},
      {"RAR", 0, "Rar!\x1A"},      {"xz", 0, "\3757zXZ"},
      {"bzip2", 4, "1AY&SY"},      {"Zstandard", 0, "\x28\xB5\x2F\xFD"}};
  for (const auto& [kind, offset, signature] : kSignatures) {
    if (head.compare(offset, signature.size(), signature) != 0) continue;
    if (extension_of(path) == ".xlsx")
      fail("{}: this is a spreadsheet; save it as CSV", printable(path.native()));
    fail("{}: this is a {} archive; unpack it, and give what it holds", printable(path.native()),
         kind);
  }
}

}  // namespace boresight::detail
