#include "boresight/formats/mot.h"

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

bool is_mot_folder(const std::filesystem::path& path) {
  std::error_code absent;
  return is_directory(path, absent);
}

bool is_in_sequence_folder(const std::filesystem::path& file) {
  return file.parent_path().filename() == "gt";
}

// The file itself, or a folder's SEQUENCE.txt. TrackEval keeps a tracker's in TRACKER/data/.
std::vector<MotFile> files_named_by_sequence(const std::filesystem::path& path) {
  if (!is_mot_folder(path)) return {{video_key(stem_of(path.native())), path}};
  const std::filesystem::path folder = is_mot_folder(path / "data") ? path / "data" : path;
  std::vector<MotFile> files;
  std::set<std::string> seen;
  for (const std::string& name : list_files(folder, ".txt")) {
    files.push_back({video_key(stem_of(name)), folder / name});
    if (seen.insert(files.back().sequence).second) continue;
    fail("{}: it is the second file for the sequence {}; remove one of them",
         printable(files.back().path.native()), quote(files.back().sequence));
  }
  return files;
}

Table joined_sequences(const std::filesystem::path& path, std::vector<Table> parts) {
  Table table{.source = printable(path.native()), .row_noun = "row"};
  size_t rows = 0;
  size_t images = 0;
  for (const Table& part : parts) {
    rows += part.size();
    images += part.images.size();
  }
  table.images.reserve(images);
  for (Table& part : parts) {
    table.append(part);
    table.reserve(rows);
    // A sequence's only warning is of negative ids, and one example serves.
    if (table.warnings.empty()) table.warnings = part.warnings;
    part = {};
  }
  return table;
}

void list_every_frame(const MotFile& file, const MotSequence& sequence, Table& table) {
  const std::filesystem::path folder = file.path.parent_path().parent_path();
  const std::string pictures = (folder / sequence.image_folder / "").native();
  for (uint32_t frame = 1; frame <= sequence.length; ++frame) {
    ImageInfo& image = list_frame(table, {sequence.name, frame});
    image.width = sequence.width;
    image.height = sequence.height;
    if (sequence.image_folder.empty() || sequence.image_suffix.empty()) continue;
    const std::string name = str("{:06}{}", frame, sequence.image_suffix);
    image.file_name = str("{}/{}/{}", sequence.name, sequence.image_folder, name);
    image.picture = pictures + name;
  }
}

}  // namespace

std::vector<MotFile> mot_truth_files(const std::filesystem::path& path) {
  std::vector<MotFile> files;
  std::error_code error;
  const auto add = [&](const std::filesystem::path& folder, const std::filesystem::path& file) {
    if (!is_regular_file(file, error)) return;
    // The folder may have been given as "." or with a slash at its end.
    const auto whole = (absolute(folder / ".", error)).lexically_normal().parent_path();
    files.push_back({video_key(whole.filename().native()), file});
  };
  if (!is_mot_folder(path)) {
    if (is_in_sequence_folder(path) && path.filename().native().starts_with("gt"))
      add(path.parent_path().parent_path(), path);
    return files;
  }
  add(path, path / "gt" / "gt.txt");
  if (!files.empty()) return files;
  for (std::filesystem::directory_iterator entry(path, error); entry != end(entry);
       entry.increment(error)) {
    if (entry->is_directory(error)) add(entry->path(), entry->path() / "gt" / "gt.txt");
  }
  std::ranges::sort(files, {}, &MotFile::sequence);
  return files;
}

Table read_mot_truth(const std::filesystem::path& path, const MotReading& reading) {
  std::vector<MotFile> files = mot_truth_files(path);
  if (files.empty()) files = files_named_by_sequence(path);
  if (files.empty()) {
    fail(
        "{}: there is no SEQUENCE/gt/gt.txt; give the folder that holds the sequences, such as "
        "MOT17/train",
        printable(path.native()));
  }
  std::erase_if(files, [&](const MotFile& file) {
    return reading.videos != nullptr && !reading.videos->contains(file.sequence);
  });

  std::vector<MotSequence> sequences(files.size());
  std::vector<Table> parts(files.size());
  parallel_for(files.size(), reading.threads, [&](size_t i, size_t) {
    const auto info = files[i].path.parent_path().parent_path() / "seqinfo.ini";
    if (std::error_code absent; is_in_sequence_folder(files[i].path) && exists(info, absent))
      sequences[i] = parse_mot_sequence(read_text(info), info.native());
    sequences[i].name = files[i].sequence;
    parts[i] = parse_mot_rows(read_text(files[i].path), files[i].path.native(), sequences[i],
                              Side::kTruth, reading.truth_has_classes);
  });

  std::vector<std::string> unmeasured;
  size_t frames = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    if (sequences[i].length == 0) unmeasured.push_back(sequences[i].name);
    for (const ImageInfo& image : parts[i].images)
      sequences[i].length = std::max(sequences[i].length, static_cast<uint32_t>(image.frame));
    frames += sequences[i].length;
  }
  if (frames > kMostMotFrames) {
    fail("{}: the sequences have {} frames, and the limit is {}; score some of them with `videos`",
         printable(path.native()), frames, kMostMotFrames);
  }
  parallel_for(files.size(), reading.threads,
               [&](size_t i, size_t) { list_every_frame(files[i], sequences[i], parts[i]); });
  Table truth = joined_sequences(path, std::move(parts));
  for (CategoryInfo& category : truth.categories) category.listed = true;
  if (!unmeasured.empty()) {
    truth.notes.push_back(
        str("{}: there is no seqinfo.ini for {}, such as {}, so each ends at its last object.",
            truth.source, counted(unmeasured.size(), "sequence"), quote(unmeasured[0])));
  }
  return truth;
}

Table read_mot_tracks(const std::filesystem::path& path, const Table& truth,
                      const MotReading& reading) {
  std::map<std::string, uint32_t> lengths;
  for (const ImageInfo& image : truth.images) {
    if (image.video.empty()) continue;
    uint32_t& length = lengths[image.video];
    length = std::max(length, static_cast<uint32_t>(image.frame));
  }
  std::vector<MotFile> files = files_named_by_sequence(path);
  const std::string source = printable(path.native());
  if (files.empty()) fail("{}: there are no .txt files; give the folder of SEQUENCE.txt", source);

  std::vector<std::string> notes;
  if (!is_mot_folder(path) && lengths.size() == 1 && !lengths.contains(files[0].sequence)) {
    files[0].sequence = lengths.begin()->first;
    notes.push_back(str("{} is taken as the tracks of {}, the ground truth's only sequence.",
                        source, quote(files[0].sequence)));
  }
  std::vector<std::string> strays;
  std::erase_if(files, [&](const MotFile& file) {
    if (reading.videos != nullptr && !reading.videos->contains(file.sequence)) return true;
    if (lengths.empty() || lengths.contains(file.sequence)) return false;
    strays.push_back(file.path.filename());
    return true;
  });
  if (files.empty() && !lengths.empty()) {
    fail("{}: no file is named after a sequence of {}; name each as in {}", source, truth.source,
         quote(lengths.begin()->first + ".txt"));
  }

  std::vector<Table> parts(files.size());
  parallel_for(files.size(), reading.threads, [&](size_t i, size_t) {
    const MotSequence sequence{files[i].sequence,
                               lengths.empty() ? 0 : lengths.at(files[i].sequence)};
    parts[i] = parse_mot_rows(read_text(files[i].path), files[i].path.native(), sequence,
                              Side::kDetections, true);
    // So an empty file differs from a missing one.
    if (parts[i].size() == 0) list_frame(parts[i], {sequence.name, 1});
  });
  Table found = joined_sequences(path, std::move(parts));
  found.notes = std::move(notes);
  if (!strays.empty()) {
    found.warnings.push_back(
        str("{}: the ground truth has no sequence for {}, such as {}, which "
            "went unscored.",
            source, counted(strays.size(), "file"), quote(strays[0])));
  }
  return found;
}

}  // namespace boresight::detail
