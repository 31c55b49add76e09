// MOTChallenge's files. A frame's id is its sequence's name and its number: "MOT17-02-SDP_00009".
#pragma once

#include <map>

#include "boresight/formats/tube_files.h"

namespace boresight::detail {

/// The most frames in all of a ground truth's sequences. Each takes memory, even if it is empty.
inline constexpr size_t kMostMotFrames = 5'000'000;

struct MotFile {
  std::string sequence;
  std::filesystem::path path;
};

/// The files SEQUENCE/gt/gt.txt, by name, if `path` is the folder of sequences, one sequence, or
/// such a file. Otherwise empty.
[[nodiscard]] std::vector<MotFile> mot_truth_files(const std::filesystem::path& path);

struct MotReading {
  const std::set<std::string>* videos = nullptr;  ///< The sequences to keep. Null for all.
  bool truth_has_classes = true;                  ///< MOT15's eighth column is a position.
  size_t threads = 1;
};

/// Rows of frame,id,x,y,w,h[,flag[,class,...]], where a flag of 0 becomes kIgnore. `path` is as
/// above, or as for tracks. Every frame is listed, up to seqLength in the sequence's seqinfo.ini.
[[nodiscard]] Table read_mot_truth(const std::filesystem::path& path, const MotReading& reading);

/// Rows of frame,id,x,y,w,h[,score[,class,...]], where a negative class is none. `path` is a folder
/// of SEQUENCE.txt, or one file. `truth` may be empty; if not, other sequences are passed over.
[[nodiscard]] Table read_mot_tracks(const std::filesystem::path& path, const Table& truth,
                                    const MotReading& reading);

/// What seqinfo.ini says.
struct MotSequence {
  std::string name;
  uint32_t length = 0;  ///< 0 where unknown, like the next two.
  uint32_t width = 0;
  uint32_t height = 0;
  std::string image_folder;
  std::string image_suffix;
};

/// These two parse one file's `text`. `path` is for messages.
[[nodiscard]] MotSequence parse_mot_sequence(std::string_view text, const std::string& path);
[[nodiscard]] Table parse_mot_rows(std::string_view text, const std::string& path,
                                   const MotSequence& sequence, Side side, bool has_classes);

}  // namespace boresight::detail
