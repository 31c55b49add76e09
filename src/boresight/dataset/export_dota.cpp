#include "boresight/dataset/export.h"
#include "boresight/geometry/quad.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

// One field of a row, and part of a file's name. It must not pass for a coordinate.
std::vector<std::string> dota_names(const Table& table, Omissions& omissions) {
  std::vector<std::string> names = exported_names(table);
  std::set<std::string> taken;
  for (std::string& name : names) {
    if (name.empty()) continue;
    const std::string given = name;
    const auto separates = [](char c) {
      return std::string_view(" ,;|/\"").find(c) != std::string_view::npos;
    };
    std::ranges::replace_if(name, separates, '-');
    if (name.find_first_not_of("0123456789.+-eE") == std::string::npos) name.insert(0, "class-");
    while (!taken.insert(name).second) name += '-';
    if (name == given) continue;
    omissions.add("Classes renamed, since DOTA's names are single words",
                  [&] { return str("{}, now {}", quote(given), quote(name)); });
  }
  return names;
}

std::string dota_corners(const Table& table, size_t row, MaskCodec& codec, Omissions& omissions) {
  QuadView quad = row_quad(table, row);
  Quad upright;
  if (quad.empty()) {
    quad = upright = quad_of(corners_of(shown_box(table, row, codec)));
    if (table.has_mask(row) || !table.pose(row).empty())
      omissions.add("Masks and poses written as upright boxes", [&] { return table.where(row); });
  }
  return str("{} {} {} {} {} {} {} {}", quad[0], quad[1], quad[2], quad[3], quad[4], quad[5],
             quad[6], quad[7]);
}

}  // namespace

void export_dota(Export& job) {
  NewFiles files(job.out);
  MaskCodec codec;
  for (const auto& [split, table] : job.splits) {
    if (table.in_fractions) {
      fail(
          "{}: DOTA's corners are in pixels, and the images' sizes are unknown; give their folder "
          "as `image_dir`",
          table.source);
    }
    const std::filesystem::path folder = job.splits.size() > 1 ? split : "";
    const std::vector<std::string> names = dota_names(table, job.omissions);
    std::vector<std::string> results(names.size());
    std::set<std::string> taken;
    for (const ExportedImage& image : exported_images(job, table, taken)) {
      if (job.results && image.stem.find_first_of(" ,;|") != std::string::npos) {
        fail("{}: DOTA's results cannot hold the image name {}; rename it to a single word",
             table.source, quote(image.stem));
      }
      std::string labels;
      for (const uint32_t row : image.rows) {
        const std::string corners = dota_corners(table, row, codec, job.omissions);
        const uint32_t category = table.category[row];
        if (job.results) {
          results[category] += str("{} {} {}\n", image.stem, table.score[row], corners);
          continue;
        }
        if ((table.flags[row] & kCrowd) != 0)
          job.omissions.add("Crowds written as difficult",
                            [&rows = table, row] { return rows.where(row); });
        const bool difficult = (table.flags[row] & (kCrowd | kIgnore)) != 0;
        labels += str("{} {} {}\n", corners, names[category], difficult ? 1 : 0);
      }
      job.records += image.rows.size();
      if (job.results) continue;
      files.add_text(folder / "labelTxt" / (image.stem + ".txt"), std::move(labels));
      export_picture(job, table, image, folder / "images", files);
    }
    // The devkit wants a file for every class.
    for (size_t i = 0; job.results && i < names.size(); ++i) {
      if (!names[i].empty()) files.add_text("Task1_" + names[i] + ".txt", std::move(results[i]));
    }
  }
  files.write(job.copy_images, job.threads);
}

}  // namespace boresight::detail
