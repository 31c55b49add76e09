// An evaluation's matches in the form that its protocol's recipe speaks of.
#pragma once

#include "boresight/eval/evaluation.h"

namespace boresight::detail {

struct Matched {
  /// It points into `scored`, which must not be reset meanwhile.
  Matched(Evaluation& scored, Missing missing);

  Recipe recipe;
  size_t lanes;
  std::vector<const ImageMatches*> images;  ///< Or whole videos. Equal scores rank in this order.
  std::vector<Id> ids;                      ///< Of each of those.

  std::vector<const ImageMatches*> given;  ///< As Protocol::summarize takes them,
  std::vector<uint32_t> place_of_given;    ///< and where each went in `images`, or kNone.

 private:
  void arrange(const std::vector<Id>& given_ids);
  void join(const std::vector<Id>& given_ids, const Evaluation& scored);

  std::vector<ImageMatches> videos_;
  std::vector<Arena> arenas_;
};

}  // namespace boresight::detail
