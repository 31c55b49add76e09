#include "boresight/dataset/image_files.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/splits.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/encoding.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

// The name under which an image's picture should lie in a folder.
fs::path stated_name(const Table& truth, uint32_t image) {
  std::string text = truth.images[image].file_name;
  if (text.empty()) text = truth.image_ids[image].str();
  std::ranges::replace(text, '\\', '/');
  const fs::path named = fs::path(text).lexically_normal();
  const bool inside = !named.empty() && named.is_relative() && *named.begin() != "..";
  return inside ? named : named.filename();
}

std::vector<ImageFile> find_in_folder(const Table& truth, std::span<const uint32_t> images,
                                      const fs::path& folder, const fs::path& except) {
  std::vector<ImageFile> files;
  for (const uint32_t image : images) {
    const fs::path name = stated_name(truth, image);
    std::error_code unreadable;
    files.push_back({folder / name, name, {}, {}, fs::is_regular_file(folder / name, unreadable)});
  }
  if (std::ranges::all_of(files, &ImageFile::found)) return files;
  const std::vector<std::string> present = pictures_under(folder, except);
  const NameIndex index(std::vector<ImageName>(present.begin(), present.end()));
  const auto take = [&](ImageFile& file, const ImageName& name) {
    if (const uint32_t at = file.found ? kNone : index.find(name); at < present.size())
      file = {folder / present[at], present[at]};
  };
  // Each split may have a picture of this name, so the dataset's own path says which is meant.
  const std::vector<std::string> splits = splits_among(
      {fs::path(truth.origin).parent_path().filename() / fs::path(truth.origin).filename()},
      SplitNames::kFoldersAndFiles);
  for (size_t i = 0; i < files.size(); ++i) {
    const ImageInfo& info = truth.images[images[i]];
    if (!info.picture.empty()) take(files[i], ImageName(info.picture));
    if (!info.file_name.empty()) take(files[i], ImageName(info.file_name));
    if (!info.file_name.empty() && !splits.empty())
      take(files[i], ImageName(splits[0] + "/" + info.file_name));
    if (truth.named_by_file && !info.label_file.empty()) take(files[i], ImageName(info.label_file));
  }
  // As with results, an id counts only where no name says otherwise.
  const bool some_go_by_name = std::ranges::any_of(files, &ImageFile::found);
  for (size_t i = 0; i < files.size(); ++i) {
    if (some_go_by_name && !truth.images[images[i]].file_name.empty()) continue;
    take(files[i], ImageName(truth.image_ids[images[i]].str(), false));
    take(files[i], ImageName(truth.image_ids[images[i]].str()));
  }
  return files;
}

// Where datasets keep their pictures, from the path of their labels: COCO's own download, CVAT's,
// FiftyOne's and Roboflow's exports, Pascal VOC and LabelMe.
std::vector<fs::path> usual_folders(const fs::path& labels) {
  const fs::path origin = (fs::absolute(labels) / "").lexically_normal().parent_path();
  const fs::path here = fs::is_directory(origin) ? origin : origin.parent_path();
  const fs::path above = here.parent_path();
  std::vector<fs::path> folders;
  for (const std::string& split : splits_among({origin.filename()}, SplitNames::kFoldersAndFiles)) {
    folders.insert(folders.end(), {here / split, here / "images" / split, above / split,
                                   above / "images" / split, above / "images" / split_kind(split)});
  }
  folders.insert(folders.end(),
                 {here, here / "JPEGImages", here / "images", here / "data", above / "JPEGImages",
                  above / "images", above / "images/default", above});
  return folders;
}

// The first usual folder that holds one of a few of the images under its stated name. Nothing is
// listed, for a folder that we only guess at may be anything.
fs::path guess_folder(const Table& truth, std::span<const uint32_t> images) {
  if (truth.origin.empty()) return {};
  std::vector<fs::path> folders = usual_folders(truth.origin);
  // A split's labels lie further down than the dataset's own path.
  if (!images.empty() && !truth.images[images[0]].label_file.empty()) {
    const fs::path labels = fs::absolute(truth.images[images[0]].label_file).parent_path();
    std::ranges::copy(usual_folders(labels), std::back_inserter(folders));
  }
  for (const fs::path& folder : folders) {
    for (size_t i = 0; i < images.size(); i += images.size() / 8 + 1) {
      const fs::path name = stated_name(truth, images[i]);
      const std::string padded = str("{:0>12}.jpg", name.native());
      for (const fs::path& tried : {name, name.filename(), fs::path(name.native() + ".jpg"),
                                    fs::path(name.native() + ".png"), fs::path(padded)}) {
        if (std::error_code unreadable; fs::is_regular_file(folder / tried, unreadable))
          return folder;
      }
    }
  }
  return {};
}

std::vector<ImageFile> find_by_layout(const Table& truth, std::span<const uint32_t> images,
                                      const fs::path& except) {
  const auto placed = [&](uint32_t image) { return !truth.images[image].picture.empty(); };
  if (std::ranges::none_of(images, placed)) {
    if (const fs::path folder = guess_folder(truth, images); !folder.empty())
      return find_in_folder(truth, images, folder, except);
  }
  std::vector<ImageFile> files;
  for (const uint32_t image : images) {
    const fs::path name = stated_name(truth, image);
    files.push_back({placed(image) ? fs::path(truth.images[image].picture) : name,
                     name,
                     {},
                     {},
                     placed(image)});
  }
  return files;
}

}  // namespace

std::vector<std::string> pictures_under(const fs::path& folder, const fs::path& except,
                                        std::vector<std::string>* others) {
  std::error_code absent;
  const std::string excluded =
      except.empty() ? "" : (fs::relative(except, folder, absent) / "").native();
  std::vector<std::string> files = list_files(folder, "", kAnyDepth);
  std::erase_if(files, [&](const std::string& file) {
    if (!excluded.empty() && file.starts_with(excluded)) return true;
    if (is_picture_file(folder / file)) return false;
    if (others != nullptr) others->push_back(file);
    return true;
  });
  return files;
}

void give_ids(std::span<ImageFile> files, bool numbers) {
  std::set<Id> distinct;
  for (ImageFile& file : files) {
    file.id = as_number(file.name.stem().native());
    if (file.id.is_integer()) distinct.insert(file.id);
  }
  if (numbers && distinct.size() == files.size()) return;
  for (ImageFile& file : files) file.id = unicode_name(file.name.native());
}

std::vector<ImageFile> list_images(const fs::path& images, const fs::path& except,
                                   std::vector<std::string>* others) {
  std::vector<ImageFile> files;
  if (std::error_code ignored; fs::exists(images, ignored) && !fs::is_directory(images, ignored)) {
    files.push_back({images, images.filename()});
  } else {
    for (const std::string& name : pictures_under(images, except, others))
      files.push_back({images / name, name});
  }
  if (files.empty()) {
    fail("{}: there is no JPEG, PNG, WebP, BMP or TIFF file here", printable(images.native()));
  }
  std::ranges::sort(files, {}, &ImageFile::name);
  give_ids(files);
  return files;
}

std::vector<ImageFile> find_pictures(const Table& truth, std::span<const uint32_t> images,
                                     const fs::path& folder, const fs::path& except) {
  if (std::error_code ignored; fs::is_regular_file(folder, ignored)) {
    fail("{} is a file; with ground truth, give the folder that holds its images",
         printable(folder.native()));
  }
  std::vector<ImageFile> files = folder.empty() ? find_by_layout(truth, images, except)
                                                : find_in_folder(truth, images, folder, except);
  const auto side = [](uint32_t value) {
    return static_cast<int>(std::min<uint32_t>(value, INT32_MAX));
  };
  for (size_t i = 0; i < files.size(); ++i) {
    files[i].id = truth.image_ids[images[i]];
    files[i].annotated = {side(truth.images[images[i]].width),
                          side(truth.images[images[i]].height)};
  }
  return files;
}

std::vector<ImageFile> find_all_pictures(const Table& truth, const fs::path& folder) {
  std::vector<uint32_t> all(truth.images.size());
  std::iota(all.begin(), all.end(), 0);
  return find_pictures(truth, all, folder);
}

}  // namespace boresight::detail
