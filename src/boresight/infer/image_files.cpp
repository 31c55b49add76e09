#include "boresight/infer/image_files.h"

#include <algorithm>
#include <map>
#include <set>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

bool is_image_name(const fs::path& path) {
  const std::string suffix = lower_case(path.extension());
  return suffix == ".jpg" || suffix == ".jpeg" || suffix == ".png";
}

std::optional<Id> number_in_name(const fs::path& name) {
  const std::string stem = name.stem();
  if (stem.empty() || stem.size() > 18 || stem.find_first_not_of("0123456789") != std::string::npos)
    return {};
  return Id(std::stoll(stem));
}

void search_folder(const fs::path& root, const fs::path& within, const fs::path& except,
                   std::vector<fs::path>& above, std::vector<ImageFile>& files) {
  std::error_code error;
  const fs::path folder = within.empty() ? root : root / within;
  const fs::path real = fs::canonical(folder, error);
  // A link may lead back up.
  if (std::count(above.begin(), above.end(), real) > 0) return;
  above.push_back(real);
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    check_interrupt();
    const fs::path name = within / entry->path().filename();
    std::error_code ignored;
    if (name.filename().native().starts_with('.')) continue;
    if (!entry->is_directory(ignored)) {
      if (is_image_name(name)) files.push_back({entry->path(), name});
    } else if (except.empty() || !fs::equivalent(entry->path(), except, ignored)) {
      search_folder(root, name, except, above, files);
    }
  }
  if (error) {
    errno = error.value();
    fail_file(folder, "list");
  }
  above.pop_back();
}

}  // namespace

std::vector<ImageFile> list_images(const fs::path& images, const fs::path& except) {
  std::vector<ImageFile> files;
  std::error_code ignored;
  if (fs::exists(images, ignored) && !fs::is_directory(images, ignored)) {
    files.push_back({images, images.filename()});
  } else {
    std::vector<fs::path> above;
    search_folder(images, {}, except, above, files);
  }
  if (files.empty())
    fail("{}: there is no .jpg, .jpeg or .png file here", printable(images.native()));
  std::sort(files.begin(), files.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });

  std::set<Id> numbers;
  for (const ImageFile& file : files) {
    if (const auto number = number_in_name(file.name)) numbers.insert(*number);
  }
  for (ImageFile& file : files)
    file.id = numbers.size() == files.size() ? *number_in_name(file.name) : Id(file.name.native());
  return files;
}

std::vector<ImageFile> annotated_images(const Truth& truth, const fs::path& folder,
                                        const fs::path& except) {
  std::error_code ignored;
  if (fs::is_regular_file(folder, ignored)) {
    fail("{} is a file; with ground truth, give the folder that holds its images",
         printable(folder.native()));
  }
  // For ground truth that names no files, or names them from another folder. Null if not unique.
  std::vector<ImageFile> present;
  std::map<std::string, const ImageFile*> by_name;
  const auto look_up = [&](const std::string& key) -> const ImageFile* {
    if (present.empty()) {
      present = list_images(folder, except);
      for (const ImageFile& file : present) {
        std::set<std::string> keys = {file.name.filename(), file.name.stem(),
                                      file.name.parent_path() / file.name.stem()};
        if (const auto number = number_in_name(file.name)) keys.insert(number->str());
        for (const std::string& name : keys) {
          if (!by_name.emplace(name, &file).second) by_name[name] = nullptr;
        }
      }
    }
    return by_name.contains(key) ? by_name[key] : nullptr;
  };

  std::vector<ImageFile> files;
  for (size_t slot = 0; slot < truth.catalog.images.size(); ++slot) {
    const Id& id = truth.catalog.images[slot];
    const ImageInfo& info = truth.image(slot);
    const fs::path named = fs::path(info.file_name).lexically_normal();
    // Annotated copies go under `name`, so it must stay inside any folder.
    const bool inside = !named.empty() && named.is_relative() && *named.begin() != "..";
    fs::path name = inside          ? named
                    : named.empty() ? fs::path(id.str()).filename()
                                    : named.filename();
    if (named.empty() || !fs::exists(folder / name, ignored)) {
      if (const ImageFile* file = look_up(named.empty() ? id.str() : name.filename().native()))
        name = file->name;
    }
    const auto side = [](uint32_t value) {
      return static_cast<int>(std::min<uint32_t>(value, INT32_MAX));
    };
    files.push_back({folder / name, name, id, {side(info.width), side(info.height)}});
  }
  return files;
}

}  // namespace boresight::detail
