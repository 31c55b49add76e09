#include "boresight/analysis/page_pictures.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "boresight/analysis/page_picks.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"
#include "boresight/image/codec.h"
#include "boresight/image/picture_file.h"

namespace boresight::detail {
namespace {

// Bytes of Base64. Each of `crops` pays for a crop, and for a share of the whole pictures.
constexpr size_t kCropBytes = 5000;
constexpr size_t kPictureBytesPerCrop = 6000;
constexpr size_t kWorstPictureBytes = 50000;
constexpr size_t kLinkedMapBytes = 12000000;
constexpr int kCropSide = 176;
constexpr int kLongestPictureSide = 1280;
constexpr double kBytesPerSquaredSide = 0.12;  // Of a typical photograph.
constexpr size_t kCropsPerMap = 5;             // A label map costs as much as this many.

std::string link_to(const std::filesystem::path& picture, const std::filesystem::path& page) {
  const std::filesystem::path whole = absolute(picture).lexically_normal();
  const std::filesystem::path target =
      page.empty() ? whole
                   : whole.lexically_relative(absolute(page).lexically_normal().parent_path());
  std::string link = page.empty() ? "file://" : "./";
  for (const unsigned char letter : target.native()) {
    const bool is_plain = (letter < 0x80 && std::isalnum(letter) != 0) ||
                          std::string_view("/._-").find(letter) != std::string_view::npos;
    link += is_plain ? std::string(1, letter) : str("%{:02X}", unsigned{letter});
  }
  return link;
}

bool browsers_can_show(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  std::string start(std::min<uint64_t>(file.size(), 64), 0);
  file.read_at(0, start);
  return picture_format(start) != "TIFF";
}

// A row's box, widened to hold the object that it has misplaced.
std::array<double, 4> subject_of(const PageRows& page, uint32_t row, ImageSize size) {
  const PageRow& own = page.rows[row];
  const Box a = box_in_picture(page, row, size);
  const Box b =
      own.kind == kLocation ? box_in_picture(page, page.first_object + own.object, size) : a;
  const double x = std::min(a.x, b.x);
  const double y = std::min(a.y, b.y);
  return {x, y, std::max(a.x + a.w, b.x + b.w) - x, std::max(a.y + a.h, b.y + b.h) - y};
}

class PictureFinder {
 public:
  PictureFinder(const PageRows& page, const ReportOptions& options)
      : page_(page), options_(options), problems_(page.images.size()) {
    out_.of_images.resize(page.images.size());
    if (!options.images.empty()) files_ = find_all_pictures(*page.truth, options.images);
  }

  PagePictures run(std::span<const uint32_t> slice_of, std::vector<std::string>& warnings) {
    const size_t threads = thread_count(options_.threads);
    std::vector<bool> can_show = note_absent_files();
    size_t embedded = 0;
    if (options_.link_images) {
      parallel_for(can_show.size(), threads, [&](size_t image, size_t) {
        if (can_show[image]) link(image);
      });
      for (size_t image = 0; image < can_show.size(); ++image) {
        can_show[image] =
            can_show[image] && out_.of_images[image].size.area() == 0 && problems_[image].empty();
        embedded += can_show[image] ? 1 : 0;
      }
    }

    std::vector<std::vector<size_t>> crops_of(can_show.size());
    std::vector<size_t> bytes(can_show.size());
    const size_t count = page_.draw_maps ? (options_.crops + kCropsPerMap - 1) / kCropsPerMap
                                         : static_cast<size_t>(options_.crops);
    for (const uint32_t row : pick_rows(page_, slice_of, can_show, count)) {
      bytes[page_.rows[row].image] = 1;
      if (page_.draw_maps) continue;
      crops_of[page_.rows[row].image].push_back(out_.crops.size());
      out_.crops.push_back({row});
    }
    const size_t shown = std::max<size_t>(std::ranges::count(bytes, 1), 1);
    for (size_t& own : bytes) own *= kPictureBytesPerCrop * options_.crops / shown;
    for (const uint32_t image : page_.worst) {
      if (can_show[image]) bytes[image] = std::max(bytes[image], kWorstPictureBytes);
    }
    parallel_for(bytes.size(), threads, [&](size_t image, size_t) {
      if (bytes[image] > 0) embed(image, bytes[image], crops_of[image]);
    });
    std::erase_if(out_.crops, [](const PageCrop& own) { return own.crop.jpeg.empty(); });

    if (embedded > 0) {
      warnings.push_back(str("{} TIFF, which browsers do not show, so `crops` limits those.",
                             counted(embedded, "picture is", "pictures are")));
    }
    std::erase(problems_, "");
    if (!problems_.empty()) {
      warnings.push_back(str("{} cannot be shown. The first: {}",
                             counted(problems_.size(), "picture"), problems_[0]));
    }
    return std::move(out_);
  }

 private:
  [[nodiscard]] const ImageFile* file_of(size_t image) const {
    const uint32_t source = page_.images[image].source;
    return source < files_.size() && files_[source].found ? &files_[source] : nullptr;
  }

  // Returns which images can be drawn. A label map needs no picture.
  std::vector<bool> note_absent_files() {
    std::vector<bool> can_show(page_.images.size(), page_.draw_maps != nullptr);
    if (options_.images.empty()) return can_show;
    std::vector<bool> has_rows(page_.images.size());
    for (const PageRow& row : page_.rows) has_rows[row.image] = true;
    bool any_found = false;
    for (size_t i = 0; i < can_show.size(); ++i) {
      any_found |= file_of(i) != nullptr;
      if (!has_rows[i]) continue;
      if (file_of(i) != nullptr) {
        can_show[i] = true;
        continue;
      }
      const PageImage& image = page_.images[i];
      problems_[i] = str("{}: there is no {}, for image {}.", printable(options_.images.native()),
                         image.name == image.id.str() ? "file" : quote(image.name), show(image.id));
    }
    const auto first = std::ranges::find_if_not(problems_, &std::string::empty);
    if (!any_found && first != problems_.end())
      fail("{} Give `images` the folder that the ground truth's file names start from", *first);
    return can_show;
  }

  // Calls `use` with the image's file, and notes what goes wrong. A label map is drawn regardless.
  void with_file(size_t image, size_t map_bytes, const auto& use) {
    PagePicture& picture = out_.of_images[image];
    const ImageFile* const file = file_of(image);
    ImageSize annotated = file != nullptr ? file->annotated : ImageSize();
    if (page_.draw_maps) {
      MapDrawing drawing = page_.draw_maps(image, map_bytes);
      picture = {.size = annotated = drawing.size, .maps = std::move(drawing.json)};
    }
    if (file == nullptr) return;
    try {
      use(file->path, picture, [&](ImageSize size) {
        if (annotated.area() > 0) require_annotated_size(file->path, size, annotated);
        picture.size = size;
      });
    } catch (const Error& error) {
      problems_[image] = error.what();
    }
  }

  void link(size_t image) {
    with_file(image, kLinkedMapBytes / page_.images.size(),
              [&](const std::filesystem::path& path, PagePicture& picture, const auto& set_size) {
                if (!browsers_can_show(path)) {
                  picture = {};
                  return;
                }
                set_size(read_image_size(path));
                picture.link = link_to(path, options_.page);
              });
  }

  void embed(size_t image, size_t bytes, std::span<const size_t> crops) {
    with_file(image, bytes,
              [&](const std::filesystem::path& path, PagePicture& picture, const auto& set_size) {
                const Image pixels = read_image(path);
                set_size(pixels.size);
                const double side =
                    std::min<double>(kLongestPictureSide,
                                     std::sqrt(static_cast<double>(bytes) / kBytesPerSquaredSide));
                picture.jpeg = jpeg_base64(pixels, static_cast<int>(side), bytes);
                const double scale = side / std::max(pixels.size.width, pixels.size.height);
                for (const size_t place : crops) {
                  PageCrop& own = out_.crops[place];
                  own.crop = crop_around(pixels, subject_of(page_, own.row, pixels.size), kCropSide,
                                         kCropBytes);
                  const int longest = std::max(own.crop.region.width, own.crop.region.height);
                  own.is_sharper = std::min(longest, kCropSide) > 1.2 * scale * longest;
                }
              });
  }

  const PageRows& page_;
  const ReportOptions& options_;
  std::vector<ImageFile> files_;
  std::vector<std::string> problems_;  // By image.
  PagePictures out_;
};

}  // namespace

Box box_in_picture(const PageRows& page, uint32_t row, ImageSize size) {
  const auto [x, y, w, h] = page.rows[row].box;
  const double across = page.in_pixels ? 1 : size.width;
  const double down = page.in_pixels ? 1 : size.height;
  return {std::min(x, x + w) * across, std::min(y, y + h) * down, std::abs(w) * across,
          std::abs(h) * down};
}

PagePictures pictures_for(const PageRows& page, std::span<const uint32_t> slice_of,
                          const ReportOptions& options, std::vector<std::string>& warnings) {
  return PictureFinder(page, options).run(slice_of, warnings);
}

}  // namespace boresight::detail
