#include "boresight/dataset/stated_sizes.h"

#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_files.h"

namespace boresight::detail {
namespace {

// How far an image's objects reach.
struct Reach {
  double right = 0;
  double bottom = 0;
  bool has_rle = false;

  [[nodiscard]] bool fits(ImageSize size) const {
    return right <= 1.02 * size.width + 1 && bottom <= 1.02 * size.height + 1;
  }
};

bool objects_follow_picture(ImageSize stated, ImageSize real, const Reach& reach) {
  if (reach.has_rle) return false;
  if (reach.fits(stated) != reach.fits(real)) return reach.fits(real);
  const double stretch = 1.0 * stated.width * real.height / stated.height / real.width;
  return std::abs(stretch - 1) > 0.02;
}

}  // namespace

void measure_pictures(Table& truth, const std::filesystem::path& folder, size_t threads) {
  const std::vector<ImageFile> files = find_all_pictures(truth, folder);
  std::vector<ImageSize> sizes(files.size());
  parallel_for(files.size(), threads, [&](size_t i, size_t) {
    try {
      if (files[i].found) sizes[i] = read_image_size(files[i].path);
    } catch (const Error&) {
      sizes[i] = {};  // The stated size serves. Whoever needs the pixels says what is wrong.
    }
  });
  std::vector<Reach> reaches(files.size());
  for (size_t row = 0; row < truth.size(); ++row) {
    Reach& reach = reaches[truth.image[row]];
    reach.right = std::max(reach.right, truth.corners(row).x2);
    reach.bottom = std::max(reach.bottom, truth.corners(row).y2);
    reach.has_rle |= truth.has_mask(row) && truth.mask[row].is_rle();
  }
  size_t wrong = 0;
  std::string first;
  size_t absent = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    absent += files[i].found ? 0 : 1;
    ImageInfo& image = truth.images[i];
    if (files[i].found) image.picture = files[i].path;
    const ImageSize stated = files[i].annotated;
    const ImageSize real = sizes[i];
    if (real.area() == 0 || real == stated) continue;
    const bool take = stated.area() == 0 || objects_follow_picture(stated, real, reaches[i]);
    if (stated.area() > 0 && wrong++ == 0) {
      first = str("{}: image {} is said to be {} x {}, but {} is {} x {}, and the {} size is used",
                  image.label_file.empty() ? truth.source : printable(image.label_file),
                  show(files[i].id), stated.width, stated.height, printable(files[i].path.native()),
                  real.width, real.height, take ? "picture's" : "stated");
    }
    if (!take) continue;
    image.width = real.width;
    image.height = real.height;
  }
  if (wrong > 0) {
    truth.warnings.push_back(str("{}. {} in all; correct their sizes.", first,
                                 counted(wrong, "image differs so", "images differ so")));
  }
  if (absent > 0 && !folder.empty()) {
    truth.warnings.push_back(
        str("{}: there is no picture for {} of the {} in {}, whose stated sizes are used.",
            printable(folder.native()), absent, counted(files.size(), "image"), truth.source));
  }
}

}  // namespace boresight::detail
