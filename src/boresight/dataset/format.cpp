#include "boresight/dataset/format.h"

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/image_names.h"
#include "boresight/io/archive.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) Format name##_format();
#include "formats.inc"
#undef BORESIGHT_ENTRY

Location::Location(std::filesystem::path where, std::shared_ptr<const Input> opened)
    : path(std::move(where)), is_folder(is_directory(path)), input_(std::move(opened)) {}

std::vector<std::string> Location::files(std::string_view extension) const {
  if (!files_) files_ = is_folder ? list_files(path, "", kAnyDepth) : std::vector<std::string>();
  std::vector<std::string> chosen;
  for (const std::string& file : *files_) {
    if (has_suffix(without_gzip(file), extension)) chosen.push_back(file);
  }
  return chosen;
}

const Input& Location::input() const {
  if (!input_) input_ = std::make_shared<Input>(path);
  return *input_;
}

const Format& format_of(const Location& location) {
  static const std::vector<Format> known = [] {
    std::vector<Format> formats;
#define BORESIGHT_ENTRY(name) formats.push_back(name##_format());
#include "formats.inc"
#undef BORESIGHT_ENTRY
    std::ranges::stable_sort(formats, {}, &Format::order);
    return formats;
  }();
  refuse_archive(location.path);
  // The last takes all that is left, and says what is wrong with it.
  return *std::find_if(known.begin(), known.end() - 1,
                       [&](const Format& format) { return format.recognises(location); });
}

Table read_file_per_image(const std::filesystem::path& folder,
                          const std::vector<std::string>& files, const AnyReading& reading,
                          const std::function<Table(const std::filesystem::path&)>& read_one) {
  std::vector<std::string> paths;
  for (const std::string& file : files) paths.push_back(folder / file);
  std::vector<Table> parts(files.size());
  parallel_for(files.size(), reading.coco.threads, [&](size_t i, size_t) {
    attempt(reading.problems, Problems::kBadLabel, [&] { parts[i] = read_one(paths[i]); });
  });
  Table table{.row_noun = "object", .named_by_file = true};
  const std::vector<std::string> ids = image_ids_of(paths, table, reading.problems);
  for (size_t i = 0; i < parts.size(); ++i) {
    Table part = std::move(parts[i]);
    if (part.images.empty() || ids[i].empty()) continue;
    part.rename_images([&](const Id&) { return Id(ids[i]); });
    if (const size_t slash = ids[i].rfind('/'); slash != std::string::npos) {
      std::string& name = part.images[0].file_name;
      if (!name.empty())
        name = ids[i].substr(0, slash + 1) + name.substr(name.find_last_of("/\\") + 1);
    }
    append_rows(table, std::move(part));
  }
  return table;
}

void name_images_by(Table& table, std::string ImageInfo::* field, Problems* problems) {
  std::vector<std::string> paths;
  for (const ImageInfo& image : table.images) paths.push_back(image.*field);
  const std::vector<std::string> ids = image_ids_of(paths, table, problems);
  for (size_t i = 0; i < ids.size(); ++i) {
    std::string& name = table.images[i].file_name;
    if (!name.empty() && name.find_first_of("/\\") == std::string::npos)
      name.insert(0, ids[i], 0, ids[i].rfind('/') + 1);
  }
  const IdIndex numbers = table.image_ids;
  table.rename_images([&](const Id& number) {
    const std::string& id = ids[numbers.find(number)];
    return id.empty() ? std::nullopt : std::optional<Id>(id);
  });
}

void mark_unscored(Table& table) {
  table.score.assign(table.size(), 1);
  for (uint8_t& flags : table.flags) flags |= kNoScore;
}

}  // namespace boresight::detail
