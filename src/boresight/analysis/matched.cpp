#include "boresight/analysis/matched.h"

#include <algorithm>
#include <unordered_map>

#include "boresight/core/parallel.h"
#include "boresight/eval/explain.h"

namespace boresight::detail {

GivenImages::GivenImages(Evaluation& scored, Missing missing) : images(scored.matches(missing)) {
  const std::vector<Id> unknown = scored.unknown_images();
  size_t next = 0;
  for (const ImageMatches* image : images)
    ids.push_back(image->slot == kNone ? unknown.at(next++) : scored.catalog().images[image->slot]);
}

GivenImages GivenImages::only(std::span<const Id> wanted) const {
  GivenImages kept;
  for (const Id& id : wanted) {
    const auto found = std::ranges::lower_bound(ids, id);
    if (found == ids.end() || *found != id) continue;
    kept.images.push_back(images[found - ids.begin()]);
    kept.ids.push_back(id);
  }
  return kept;
}

Scores scores_of(const Evaluation& scored, std::span<const ImageMatches* const> images,
                 size_t threads, bool metrics_only) {
  return scored.protocol().summarize(
      {scored.catalog(), images, total_profile(images), threads, metrics_only});
}

Matched::Matched(const Evaluation& scored, GivenImages chosen)
    : recipe(scored.protocol().recipe(scored.catalog())),
      lanes(recipe.join ? recipe.joined_lanes : scored.protocol().traits().lanes),
      given(std::move(chosen)) {
  if (recipe.join) {
    join(scored);
  } else {
    arrange();
  }
}

void Matched::arrange() {
  images = given.images;
  if (recipe.arrange) recipe.arrange(images);
  std::unordered_map<const ImageMatches*, uint32_t> places;
  for (uint32_t i = 0; i < images.size(); ++i) places.emplace(images[i], i);
  ids.resize(images.size());
  for (size_t i = 0; i < given.images.size(); ++i) {
    place_of_given.push_back(places.at(given.images[i]));
    ids[place_of_given.back()] = given.ids[i];
  }
}

void Matched::join(const Evaluation& scored) {
  IdIndex names;
  std::vector<std::vector<const ImageMatches*>> frames;
  for (size_t i = 0; i < given.images.size(); ++i) {
    place_of_given.push_back(names.intern(scored.protocol().video_of(given.ids[i])));
    frames.resize(names.size());
    frames[place_of_given.back()].push_back(given.images[i]);
  }
  videos_.resize(frames.size());
  arenas_.resize(scored.threads());
  parallel_for(frames.size(), scored.threads(), [&](size_t video, size_t worker) {
    MatchesBuilder builder(words_for(lanes));
    recipe.join(frames[video], builder);
    videos_[video] = builder.finish(kNone, arenas_[worker]);
  });
  std::vector<uint32_t> places(videos_.size(), kNone);
  for (size_t video = 0; video < videos_.size(); ++video) {
    const ImageMatches& joined = videos_[video];
    if (joined.objects.empty() && joined.detections.empty() && !joined.state) continue;
    places[video] = images.size();
    images.push_back(&videos_[video]);
    ids.push_back(names[video]);
  }
  for (uint32_t& place : place_of_given) place = places[place];
}

}  // namespace boresight::detail
