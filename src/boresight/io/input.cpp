#include "boresight/io/input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/io/encoding.h"

namespace boresight::detail {

Input::Input(const std::filesystem::path& path)
    : name_(printable(path.native())), file_(std::make_unique<File>(path, O_RDONLY)) {
  if (file_->is_regular()) {
    stamp_ = stamp();
    size_ = file_->size();
    if (is_plain_text(slice(0, 4))) return;
  }
  *this = Input(file_->read_rest(), name_);
}

Input::Input(std::string bytes, std::string name)
    : name_(std::move(name)), text_(decode_text(std::move(bytes), name_)), size_(text_.size()) {}

void Input::read_at(uint64_t offset, std::span<char> out) const {
  if (file_) {
    file_->read_at(offset, out);
  } else {
    std::memcpy(out.data(), held().data() + offset, out.size());
  }
}

std::array<int64_t, 3> Input::stamp() const {
  struct stat status{};
  if (fstat(file_->descriptor(), &status) != 0) return {-1};
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void Input::hold(size_t threads) {
  if (!file_) return;
  constexpr size_t kPiece = size_t{2} << 20;
  held_.resize(size_);
  parallel_for((size_ + kPiece - 1) / kPiece, threads, [&](size_t piece, size_t) {
    const size_t start = piece * kPiece;
    const std::span part = std::span(held_).subspan(start, std::min(kPiece, held_.size() - start));
    prefault(std::as_bytes(part));
    file_->read_at(start, part);
  });
  file_.reset();
}

std::string Input::slice(uint64_t offset, size_t count) const {
  std::string bytes(std::min<uint64_t>(count, size_ - offset), '\0');
  read_at(offset, bytes);
  return bytes;
}

}  // namespace boresight::detail
