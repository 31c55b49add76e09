// DOTA: a folder of labels, one that holds labelTxt/, or one of Task1_*.txt results.
#include "boresight/formats/dota.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/format.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/yolo_layout.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

bool is_in_label_txt(const std::string& file) { return file.find("labelTxt") != std::string::npos; }

std::vector<std::string> dota_label_files(const Location& location) {
  std::vector<std::string> files = location.files(".txt");
  std::erase_if(files, is_dota_results_name);
  if (std::ranges::any_of(files, is_in_label_txt))
    std::erase_if(files, std::not_fn(is_in_label_txt));
  return files;
}

std::vector<std::string> dota_results_files(const Location& location) {
  std::vector<std::string> files = location.files(".txt");
  std::erase_if(files, std::not_fn(is_dota_results_name));
  return files;
}

// Empty if no file tells.
std::optional<bool> holds_dota_labels(const Location& location) {
  for (const std::string& file : dota_label_files(location)) {
    try {
      if (const auto verdict = looks_like_dota_labels(location.path / file)) return verdict;
    } catch (const Error&) {
      continue;  // Whichever format reads it will say what is wrong with it.
    }
  }
  return std::nullopt;
}

// Ultralytics' `val` may leave Task1 files in a subfolder, beside its own labels.
bool holds_dota(const Location& location) {
  return holds_dota_labels(location).value_or(!dota_results_files(location).empty());
}

Table read_dota_dataset(const Location& location, Side side, const AnyReading& reading,
                        const Table* /*truth*/) {
  const bool truth = side == Side::kTruth;
  const std::string source = printable(location.path.native());
  std::vector<std::string> files = (truth ? dota_label_files : dota_results_files)(location);
  std::erase_if(files, [&](const std::string& file) {
    return truth && !may_hold_labels(location.path / file);
  });
  if (files.empty()) {
    fail(
        "{}: there are only DOTA's {}; give the folder of labels first, and then that of "
        "Task1_*.txt",
        source, truth ? "results" : "labels");
  }
  std::vector<std::string> notes;
  if (!keep_split(files, location.path, reading.split, notes))
    require_split_in_path(location.path, reading.split);
  const auto folder_of = [](const std::string& file) {
    return file.substr(0, file.rfind('/') + 1);
  };
  for (const std::string& file : files) {
    if (folder_of(file) != folder_of(files[0])) {
      fail("{}: {} and {} are in different folders; give the one folder to read", source,
           quote(files[0]), quote(file));
    }
  }
  Table table = truth
                    ? read_dota_labels(location.path, files, reading.coco.threads, reading.problems)
                    : read_dota_results(location.path, files, reading.coco.threads);
  table.notes = std::move(notes);
  return table;
}

}  // namespace

Format dota_format() {
  return {25, holds_dota, read_dota_dataset,
          [](const Location& location) { return splits_among(dota_label_files(location)); },
          [](const Location& location, const AnyReading&) { return !holds_dota_labels(location); }};
}

}  // namespace boresight::detail
