#include "boresight/dataset/export.h"
#include "boresight/formats/voc_writer.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {

void export_voc(Export& job) {
  const std::filesystem::path annotations = job.out / "Annotations";
  std::set<std::string> taken;  // All splits share one folder.
  if (is_directory(annotations)) {
    for (const std::string& file : list_files(annotations, ".xml")) taken.emplace(stem_of(file));
  }
  if (job.results && !taken.empty()) {
    fail(
        "{}: this has files already, and the output would overwrite them or mix with them; write "
        "to another folder",
        printable(annotations.native()));
  }
  NewFiles files(job.out);
  for (const auto& [split, table] : job.splits) {
    const std::vector<std::string> names = exported_names(table);
    std::string list;
    for (const ExportedImage& image : exported_images(job, table, taken)) {
      files.add_text("Annotations/" + image.stem + ".xml",
                     voc_xml(table, {image.index, image.rows, image.picture}, names, job.results,
                             job.omissions));
      if (!job.results) export_picture(job, table, image, "JPEGImages", files);
      job.records += image.rows.size();
      list += image.stem + '\n';
    }
    if (!job.results) files.add_text("ImageSets/Main/" + split + ".txt", list);
  }
  files.write(job.copy_images, job.threads);
}

}  // namespace boresight::detail
