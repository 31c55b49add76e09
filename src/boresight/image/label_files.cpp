#include "boresight/image/label_files.h"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/image/nifti.h"
#include "boresight/io/npy.h"

namespace boresight::detail {
namespace {

constexpr size_t kVolumePiece = size_t{128} << 10;
constexpr size_t kMaxNpyHeader = size_t{1} << 16;

void read_exactly(const ByteStream& stream, std::span<char> out, const std::string& name) {
  check_interrupt();
  if (stream(out) != out.size()) fail("{}: the file is cut short; copy or write it again", name);
}

void extend_head(const ByteStream& stream, std::string& head, size_t size,
                 const std::string& name) {
  const size_t known = head.size();
  head.resize(std::max(size, known));
  read_exactly(stream, std::span(head).subspan(known), name);
}

LabelMap with_rows_of(const ByteStream& stream, LabelMap map, const LabelType& type) {
  RowEncoder encoder(map, type);
  const size_t row_size = map.width() * type.size;
  Column<char> piece(std::max(kVolumePiece, row_size));
  for (size_t left = map.size() / map.width(); left > 0;) {
    const size_t rows = std::min(left, piece.size() / row_size);
    read_exactly(stream, {piece.data(), rows * row_size}, map.name);
    encoder.append(reinterpret_cast<const uint8_t*>(piece.data()), rows);
    left -= rows;
  }
  (void)stream({piece.data(), 1});  // gzip checks its sum only at the end.
  return map;
}

}  // namespace

LabelMap decode_label_volume(const ByteStream& stream, const std::string& name) {
  std::string head;
  extend_head(stream, head, kNpyPrefixSize, name);
  if (head.starts_with(kNpyMagic)) {
    extend_head(stream, head, std::min(npy_data_offset(head), kMaxNpyHeader), name);
    const NpyHeader header = parse_npy_header(head, name);
    LabelMap map(name, header.shape, header.fortran_order);
    map.shape = map.reordered(map.shape);
    return with_rows_of(stream, std::move(map), {header.kind, header.size, header.big_endian});
  }
  if (nifti_header_size(head) == 0) {
    fail("{}: this is not a PNG, NIfTI or .npy file; save the labels as one of those{}", name,
         head.starts_with("\xFF\xD8") ? ", for JPEG changes their values" : "");
  }
  extend_head(stream, head, nifti_header_size(head), name);
  NiftiHeader header = parse_nifti_header(head, name);
  for (size_t left = header.data_offset - head.size(); left > 0; left -= head.size()) {
    head.resize(std::min(left, kVolumePiece));
    read_exactly(stream, head, name);
  }
  return with_rows_of(stream, std::move(header.map), header.type);
}

LabelMap read_label_map(const std::filesystem::path& path, PngLabels labels) {
  const std::string name = printable(path.native());
  File file(path, O_RDONLY);
  std::string start(std::min<size_t>(file.size(), 4), '\0');
  file.read_at(0, start);
  if (start == "\x89PNG") return decode_label_png(file.read_rest(), name, labels);

  // zlib hands a file that is not gzipped on as it is.
  const std::unique_ptr<gzFile_s, decltype(&gzclose_r)> packed(gzopen(path.c_str(), "rbe"),
                                                               gzclose_r);
  if (!packed) fail_file(path, "open");
  return decode_label_volume(
      [&](std::span<char> out) {
        const int size = gzread(packed.get(), out.data(), out.size());
        int code = Z_OK;
        gzerror(packed.get(), &code);
        if (code == Z_ERRNO) fail_file(path, "read");
        if (code != Z_OK) {
          fail("{}: the gzip data is {}; copy or write the file again", name,
               code == Z_BUF_ERROR ? "cut short" : "damaged");
        }
        return static_cast<size_t>(size);
      },
      name);
}

}  // namespace boresight::detail
