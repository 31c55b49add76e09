// An evaluation's matches in the form that its protocol's recipe speaks of.
#pragma once

#include "boresight/eval/evaluation.h"

namespace boresight::detail {

/// Some of an evaluation's images, in order of id. They last until it is reset.
struct GivenImages {
  GivenImages() = default;
  GivenImages(Evaluation& scored, Missing missing);

  /// Those among `wanted`, which are in order of id too.
  [[nodiscard]] GivenImages only(std::span<const Id> wanted) const;

  std::vector<const ImageMatches*> images;
  std::vector<Id> ids;
};

/// The scores of `images` alone. `metrics_only` is as in a Summary.
[[nodiscard]] Scores scores_of(const Evaluation& scored,
                               std::span<const ImageMatches* const> images, size_t threads,
                               bool metrics_only);

struct Matched {
  /// It points into `scored`, which must not be reset meanwhile.
  Matched(Evaluation& scored, Missing missing) : Matched(scored, GivenImages(scored, missing)) {}
  Matched(const Evaluation& scored, GivenImages chosen);

  Recipe recipe;
  size_t lanes;
  std::vector<const ImageMatches*> images;  ///< Or whole videos. Equal scores rank in this order.
  std::vector<Id> ids;                      ///< Of each of those.

  GivenImages given;                     ///< As Protocol::summarize takes them,
  std::vector<uint32_t> place_of_given;  ///< and where each went in `images`, or kNone.

 private:
  void arrange();
  void join(const Evaluation& scored);

  std::vector<ImageMatches> videos_;
  std::vector<Arena> arenas_;
};

}  // namespace boresight::detail
