// A file given to the drop-in: its text for Python, and its columns for the engine.
#pragma once

#include <map>
#include <optional>

#include "boresight/io/input.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

enum class IouType { kBox, kMask, kPose };

/// One side of a comparison.
struct CocoRows {
  /// Throws InvalidInput for a number so large that an IoU could overflow.
  CocoRows(Table rows, bool ids_are_sound);

  Table table;
  RowGroups by_image;
  /// Whether pycocotools, which goes by annotation ids, sees these very rows and all their matches.
  bool exact;
};

/// Results past this size are not copied: that would take as long as scoring them.
inline constexpr uint64_t kMaxHeldResults = uint64_t{8} << 20;

/// The file may be gone or rewritten before Python asks for a record. So its text is kept; or for
/// large results, the open file, with the columns to fall back on.
/// Immutable, and so thread-safe.
class CocoFile {
 public:
  CocoFile(Input input, Side side, size_t threads);

  struct Text {
    std::string json;
    bool rebuilt;  ///< From the columns, and so without the keys that scoring does not use.
  };
  [[nodiscard]] Text text() const;
  [[nodiscard]] const std::string& name() const { return input_.name(); }
  [[nodiscard]] Side side() const { return side_; }
  /// False if the engine refuses it, or would read it otherwise than pycocotools. Then it has no
  /// rows, members or ids.
  [[nodiscard]] bool regular() const { return rows_ != nullptr; }

  /// Throws InvalidInput if it is not regular, or the shapes in question are not.
  [[nodiscard]] std::shared_ptr<const CocoRows> rows(IouType type, size_t threads) const;
  /// The text of one of the ground truth's members, such as "categories".
  [[nodiscard]] std::optional<std::string_view> member(const std::string& key) const;
  /// In the file's order: the ground truth's "images", or the images that have results.
  [[nodiscard]] const std::vector<Id>& image_ids() const { return image_ids_; }

 private:
  Input input_;
  Side side_;
  std::shared_ptr<const CocoRows> rows_;
  bool boxes_missing_ = false;
  bool has_poses_ = true;  // The ground truth's rows do, unless one is malformed.
  std::map<std::string, std::string_view> members_;
  std::vector<Id> image_ids_;

  void read_truth(size_t threads);
  void read_results(size_t threads);
};

}  // namespace boresight::detail
