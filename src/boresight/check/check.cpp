#include "boresight/check/check.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "boresight/check/pictures.h"
#include "boresight/check/splits.h"
#include "boresight/check/statistics.h"
#include "boresight/check/suspects.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/shape_faults.h"
#include "boresight/image/codec.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

class DatasetChecker {
 public:
  DatasetChecker(std::vector<CheckedSplit>& splits, DatasetCheck& result)
      : splits_(splits), result_(result) {}

  void run(size_t threads, const CheckOptions& options) {
    list_pictures();
    scanned_ = scan_pictures(paths_, threads, options.progress);
    for (const ScannedPicture& picture : scanned_) {
      if (!picture.error.empty()) add(kUnreadableImage, picture.error);
    }
    find_copies();
    for (size_t split = 0; split < splits_.size(); ++split) {
      check_images(split);
      check_shapes(split);
    }
    note_unlisted_pictures();
  }

 private:
  void add(ProblemKind kind, std::string message, std::vector<std::filesystem::path> pictures = {},
           std::optional<Box> box = {}) {
    result_.problems[kind].push_back({std::move(message), std::move(pictures), box});
  }

  [[nodiscard]] std::string key_of(const std::filesystem::path& path) const {
    return (working_folder_ / path).lexically_normal();
  }

  // Each file once, however many images have it.
  void list_pictures() {
    for (const CheckedSplit& split : splits_) {
      std::vector<uint32_t>& numbers = picture_of_.emplace_back();
      for (const ImageFile& file : split.pictures) {
        numbers.push_back(kNone);
        if (!file.found) continue;
        const auto [known, is_new] = number_of_path_.try_emplace(key_of(file.path), paths_.size());
        if (is_new) paths_.push_back(file.path.lexically_normal());
        numbers.back() = known->second;
      }
    }
  }

  [[nodiscard]] bool is_sound(uint32_t picture) const {
    return picture != kNone && scanned_[picture].error.empty();
  }

  // A picture's first copy in each further split is a leak, and any other copy a duplicate.
  void find_copies() {
    struct Sighting {
      uint32_t picture = kNone;
      size_t split = 0;
    };
    std::vector<Sighting> first(paths_.size());
    std::vector<Sighting> first_in_split(paths_.size());
    for (size_t split = 0; split < splits_.size(); ++split) {
      for (const uint32_t picture : picture_of_[split]) {
        if (!is_sound(picture)) continue;
        const size_t group = scanned_[picture].original;
        const Sighting here{picture, split};
        const bool repeated =
            first_in_split[group].picture != kNone && first_in_split[group].split == split;
        const Sighting earlier = repeated ? first_in_split[group] : first[group];
        if (!repeated) first_in_split[group] = here;
        if (earlier.picture == kNone) {
          first[group] = here;
          continue;
        }
        const auto named = [&](const Sighting& one) {
          const std::string path = printable(paths_[one.picture].native());
          return repeated ? path : str("{} ({})", path, printable(splits_[one.split].name));
        };
        const bool equal = scanned_[picture].checksum == scanned_[earlier.picture].checksum;
        add(repeated ? kDuplicateImage : kLeak,
            picture == earlier.picture
                ? str("{} is listed in {} already", named(here),
                      printable(splits_[earlier.split].name))
                : str("{} {} {}", named(here), equal ? "is identical to" : "looks like",
                      named(earlier)),
            {paths_[picture], paths_[earlier.picture]});
      }
    }
  }

  // Also gives each image without a stated size its picture's.
  void check_images(size_t place) {
    CheckedSplit& split = splits_[place];
    Table& truth = split.truth;
    const bool has_pictures = std::ranges::any_of(split.pictures, &ImageFile::found);
    if (!has_pictures && !truth.images.empty()) {
      result_.warnings.push_back(str(
          "{}: no picture of {} was found, so only its labels are checked. Give their folder as "
          "`image_dir`.",
          truth.source, quote(split.name)));
    }
    for (size_t i = 0; i < truth.images.size(); ++i) {
      ImageInfo& image = truth.images[i];
      const ImageFile& file = split.pictures[i];
      const auto where = [&] {
        return image.label_file.empty() ? str("{}: image {}", truth.source, show(file.id))
                                        : printable(image.label_file);
      };
      if (!image.listed) {
        add(kOrphanLabel, str("{} has annotations, but is not among the images", where()));
      } else if (has_pictures && !file.found) {
        add(kOrphanLabel, str("{}: there is no picture {}", where(), quote(file.name.native())));
      }
      if (!is_sound(picture_of_[place][i])) continue;
      const ImageSize size = scanned_[picture_of_[place][i]].size;
      if (image.width == 0 || image.height == 0) {
        image.width = size.width;
        image.height = size.height;
        continue;
      }
      try {
        require_annotated_size(file.path.lexically_normal(), size, file.annotated);
      } catch (const InvalidInput& error) {
        add(kSizeMismatch, str("{}: {}", where(), error.what()));
      }
    }
  }

  void check_shapes(size_t place) {
    const Table& truth = splits_[place].truth;
    const auto add_row = [&](ProblemKind kind, uint32_t row, std::string message) {
      if (!reported_rows_.insert(message).second) return;  // Two splits may share a label file.
      const uint32_t picture = picture_of_[place][truth.image[row]];
      std::vector<std::filesystem::path> shown;
      if (is_sound(picture) && !truth.in_fractions) shown.push_back(paths_[picture]);
      add(kind, std::move(message), std::move(shown), truth.xywh(row));
    };
    const std::vector<ShapeFault> faults = find_shape_faults(truth);
    auto fault = faults.begin();
    const bool has_classes = std::ranges::any_of(truth.categories, &CategoryInfo::listed);
    for (uint32_t row = 0; row < truth.size(); ++row) {
      if (fault != faults.end() && fault->row == row) {
        add_row(fault->kind == ShapeFault::kRepeated ? kDuplicateShape : kBadShape, row,
                describe(*fault, truth));
        ++fault;
      } else if (has_classes && !truth.categories[truth.category[row]].listed) {
        add_row(kBadShape, row, str("{}: its class is not among the dataset's", truth.where(row)));
      } else if (const char* const flaw = other_flaw(truth, row)) {
        add_row(kBadShape, row, str("{}: {}", truth.where(row), flaw));
      }
    }
  }

  // What scoring can live with, but trainers refuse.
  static const char* other_flaw(const Table& truth, uint32_t row) {
    const ImageInfo& image = truth.images[truth.image[row]];
    const Box box = truth.xywh(row);
    if (truth.boxes_from_centres && !truth.has_mask(row) && image.width > 0 &&
        (box.w > 1.01 * image.width || box.h > 1.01 * image.height))
      return "its box is larger than the image; a width or height is a fraction, at most 1";
    if (!truth.has_mask(row)) return nullptr;
    const StoredMask& mask = truth.mask[row];
    if (mask.is_rle()) {
      const bool fits =
          image.width == 0 || (mask.width == image.width && mask.height == image.height);
      return fits ? nullptr : "its mask is not of the image's size";
    }
    bool thin = false;
    for_each_ring(mask.polygons(), [&](std::span<const double> ring) { thin |= ring.size() < 6; });
    return thin ? "a polygon of it has fewer than three points" : nullptr;
  }

  void note_unlisted_pictures() {
    std::set<std::filesystem::path> folders;
    for (const std::filesystem::path& path : paths_) folders.insert(path.parent_path());
    size_t count = 0;
    std::filesystem::path example;
    for (const std::filesystem::path& folder : folders) {
      for (const std::string& name : list_files(folder.empty() ? "." : folder, "", 0)) {
        if (number_of_path_.contains(key_of(folder / name)) || !is_picture_file(folder / name))
          continue;
        if (count++ == 0) example = folder / name;
      }
    }
    if (count == 0) return;
    result_.notes.push_back(str("Not checked, for no split has them: {}, such as {}.",
                                counted(count, "picture"), printable(example.native())));
  }

  std::vector<CheckedSplit>& splits_;
  DatasetCheck& result_;
  std::filesystem::path working_folder_ = std::filesystem::current_path();
  std::vector<std::filesystem::path> paths_;
  std::unordered_map<std::string, uint32_t> number_of_path_;
  std::vector<ScannedPicture> scanned_;
  std::vector<std::vector<uint32_t>>
      picture_of_;  // By split and image: a place in paths_, or kNone.
  std::set<std::string> reported_rows_;
};

}  // namespace

std::vector<SettingSpec> dataset_check_settings() {
  std::vector<SettingSpec> specs = file_settings();
  std::erase_if(specs, [](const SettingSpec& spec) { return spec.name == "confidence_first"; });
  for (SettingSpec& spec : specs) {
    if (spec.name == "split") spec.help = "Check only this split (default: all)";
    if (spec.name == "image_dir") spec.help = "The pictures, if they are not in the usual place";
  }
  std::ranges::copy(result_settings(), std::back_inserter(specs));
  return specs;
}

DatasetCheck check_dataset(std::span<const std::filesystem::path> paths,
                           const CheckOptions& options) {
  if (paths.empty()) fail("there is no dataset to check; give its path");
  const Settings settings = check_settings(options.settings, dataset_check_settings(), "check");
  for (const SettingSpec& spec : result_settings()) {
    if (options.settings.contains(spec.name) && !options.results)
      fail("`{}` is for a model's results; give `results` too", spec.name);
  }
  // Before the pictures, which may take minutes.
  if (const auto* file = options.results ? std::get_if<0>(&*options.results) : nullptr) {
    if (std::error_code error; !exists(*file, error)) fail_file(*file, "read");
  }
  const size_t threads = thread_count(options.threads);
  DatasetCheck result{.dataset = joined({paths.begin(), paths.end()})};
  std::vector<CheckedSplit> splits = read_all_splits(paths, settings, threads, result);
  DatasetChecker(splits, result).run(threads, options);
  count_contents(splits, result);
  if (options.results) find_suspects(splits, *options.results, settings, threads, result);
  return result;
}

}  // namespace boresight::detail
