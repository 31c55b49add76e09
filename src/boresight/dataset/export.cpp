#include "boresight/dataset/export.h"

#include <map>

#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

// With its folders, and without its suffix.
std::string source_name(const Table& table, size_t image) {
  const ImageInfo& info = table.images[image];
  const std::string& file = info.file_name.empty() ? info.picture : info.file_name;
  std::string name = file.empty() ? table.image_ids[image].str() : file;
  std::ranges::replace(name, '\\', '/');
  if (!file.empty()) name = std::filesystem::path(name).replace_extension();
  return name;
}

// One file's name, which is not hidden, and which a list with a name on each line can hold.
std::string flat_name(std::string name) {
  name.erase(0, name.find_first_not_of("./"));
  std::ranges::replace_if(name, [](uint8_t c) { return c == '/' || c < ' '; }, '_');
  return name.empty() ? "image" : name;
}

// Trainers list pictures by a few suffixes, though they decode them by content.
std::string trainable_suffix(const ImageInfo& image) {
  std::string suffix =
      std::filesystem::path(image.picture.empty() ? image.file_name : image.picture).extension();
  for (const char* known : {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}) {
    if (lower_case(suffix) == known) return suffix;
  }
  return ".jpg";
}

}  // namespace

std::vector<std::string> exported_names(const Table& table) {
  const std::vector<bool> placeholders = table.empty_namesakes();
  std::vector<std::string> names(table.categories.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    const Id& id = table.category_ids[i];
    if (id == kClassless)
      fail("{}: a record has no category_id, which this format needs; add it", table.source);
    if (placeholders[i]) continue;
    names[i] = printable(table.categories[i].name.empty() ? id.str() : table.categories[i].name);
    while (!taken.insert(names[i]).second) names[i] += str(" ({})", printable(id.str()));
  }
  return names;
}

std::vector<ExportedImage> exported_images(Export& job, const Table& table,
                                           std::set<std::string>& taken) {
  std::vector<ExportedImage> images(table.images.size());
  for (uint32_t row = 0; row < table.size(); ++row) {
    if (job.results || table.images[table.image[row]].listed) {
      images[table.image[row]].rows.push_back(row);
    } else {
      job.omissions.add("Objects left out, since their image is not listed",
                        [&] { return table.where(row); });
    }
  }
  std::map<std::string, size_t> uses;
  for (uint32_t i = 0; i < images.size(); ++i) {
    const std::string name = source_name(table, i);
    images[i].index = i;
    ++uses[images[i].stem = flat_name(name.substr(name.rfind('/') + 1))];
  }
  std::erase_if(images, [&](const ExportedImage& image) {
    return !job.results && !table.images[image.index].listed;
  });
  for (ExportedImage& image : images) {
    const ImageInfo& info = table.images[image.index];
    const std::string name = source_name(table, image.index);
    const std::string wanted = uses[image.stem] > 1 ? flat_name(name) : image.stem;
    image.stem = wanted;
    for (size_t n = image.index + 1; !taken.insert(image.stem).second; ++n)
      image.stem = str("{}_{}", wanted, n);
    if (image.stem != name.substr(name.rfind('/') + 1)) {
      job.omissions.add("Images renamed, so that each has a name of its own",
                        [&] { return str("{}, now {}", quote(name), quote(image.stem)); });
    }
    if (!info.picture.empty() || !info.file_name.empty())
      image.picture = image.stem + trainable_suffix(info);
  }
  job.images += images.size();
  return images;
}

void export_picture(Export& job, const Table& table, const ExportedImage& image,
                    const std::filesystem::path& folder, NewFiles& files) {
  const std::string& source = table.images[image.index].picture;
  if (!source.empty()) return files.add_picture(folder / image.picture, source);
  job.omissions.add("Images whose picture was not found (give their folder as `image_dir`)",
                    [&] { return quote(image.picture.empty() ? image.stem : image.picture); });
}

}  // namespace boresight::detail
