// What a benchmark's rules must supply. Shared code never asks which protocol it serves.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "boresight/core/scores.h"
#include "boresight/metrics/matches.h"
#include "boresight/metrics/recipe.h"
#include "boresight/metrics/truth.h"
#include "boresight/shapes/similarity.h"

namespace boresight::detail {

/// Holds one thread's buffers. The outcome for an image may depend on nothing but that image.
class Matcher {
 public:
  virtual ~Matcher() = default;
  virtual void match(const ImageInput& image, MatchesBuilder& out) = 0;
};

/// The matches of all images, in order of image id. An image may stand there more than once.
struct Summary {
  const Catalog& catalog;
  std::span<const ImageMatches* const> images;
  Profile total;
  size_t threads = 1;
  bool metrics_only = false;  ///< The rest of the Scores may be left out, where that is faster.
};

/// Immutable once it has seen the ground truth, and so thread-safe.
class Protocol {
 public:
  enum class UnknownImages { kRefuse, kSkip, kScore };
  struct Traits {
    size_t lanes = 1;
    UnknownImages unknown_images = UnknownImages::kRefuse;
    bool takes_classless = false;
    bool area_from_masks = false;  ///< Even for detections that also have a box.
    uint32_t state_version = 1;    ///< Of the bytes that its ImageState writes.
  };

  virtual ~Protocol() = default;
  [[nodiscard]] virtual Traits traits() const = 0;

  [[nodiscard]] virtual Table read_truth(const std::filesystem::path& path,
                                         size_t threads) const = 0;
  [[nodiscard]] virtual Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                              size_t threads) const = 0;

  /// Optional, and faster: the same detections in pieces of whole images, on up to `threads` threads at once. If it returns false, at any point, the pieces are dropped and read_detections is used.
  [[nodiscard]] virtual bool stream_detections(const std::filesystem::path& /*path*/,
                                               const Truth& /*truth*/, size_t /*threads*/,
                                               const std::function<void(Table&)>& /*take*/) const {
    return false;
  }

  /// Every table passes through one of these, whether from a file or from arrays. They may respell
  /// its ids, and drop what the settings leave out.
  virtual void prepare_truth(Table& /*truth*/) {}
  virtual void prepare_detections(Table& /*found*/) const {}
  /// The video that an image is a frame of. Outside videos, the image itself.
  [[nodiscard]] virtual Id video_of(const Id& image) const { return image; }

  /// Throws InvalidInput if the ground truth cannot be scored so. Returns warnings.
  [[nodiscard]] virtual std::vector<std::string> check(const Truth& /*truth*/) const { return {}; }
  /// It may refer to `truth` and to this protocol.
  [[nodiscard]] virtual std::unique_ptr<Matcher> matcher(const Truth& truth) const = 0;
  /// Fills in everything but the protocol's name, and only the warnings that are its own.
  [[nodiscard]] virtual Scores summarize(const Summary& summary) const = 0;

  /// Decodes what its ImageState wrote under `version`, which is from 1 to today's, into today's
  /// type. The bytes may be damaged: check with `in.require` all that `summarize` relies on.
  [[nodiscard]] virtual std::shared_ptr<const ImageState> read_state(
      ByteReader& /*in*/, uint32_t /*version*/, const Catalog& /*catalog*/) const {
    return nullptr;
  }

  /// For intervals and reports, which do what they can without these two.
  [[nodiscard]] virtual Recipe recipe(const Catalog& /*catalog*/) const { return {}; }
  /// How its matcher compares a row of results with an object. Null if rows are not what it
  /// matches. If not null, the matcher must name its rows and hits to the MatchesBuilder.
  [[nodiscard]] virtual std::shared_ptr<Similarity> similarity(const Truth& /*truth*/) const {
    return nullptr;
  }
};

}  // namespace boresight::detail
