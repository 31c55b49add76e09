#include "boresight/analysis/matched.h"

#include <unordered_map>

#include "boresight/core/parallel.h"

namespace boresight::detail {

Matched::Matched(Evaluation& scored, Missing missing)
    : recipe(scored.protocol().recipe(scored.catalog())),
      lanes(recipe.join ? recipe.joined_lanes : scored.protocol().traits().lanes),
      given(scored.matches(missing)) {
  const std::vector<Id> unknown = scored.unknown_images();
  std::vector<Id> given_ids;
  size_t next = 0;
  for (const ImageMatches* image : given) {
    given_ids.push_back(image->slot == kNone ? unknown.at(next++)
                                             : scored.catalog().images[image->slot]);
  }
  if (recipe.join) {
    join(given_ids, scored);
  } else {
    arrange(given_ids);
  }
}

void Matched::arrange(const std::vector<Id>& given_ids) {
  images = given;
  if (recipe.arrange) recipe.arrange(images);
  std::unordered_map<const ImageMatches*, uint32_t> places;
  for (uint32_t i = 0; i < images.size(); ++i) places.emplace(images[i], i);
  ids.resize(images.size());
  for (size_t i = 0; i < given.size(); ++i) {
    place_of_given.push_back(places.at(given[i]));
    ids[place_of_given.back()] = given_ids[i];
  }
}

void Matched::join(const std::vector<Id>& given_ids, const Evaluation& scored) {
  IdIndex names;
  std::vector<std::vector<const ImageMatches*>> frames;
  for (size_t i = 0; i < given.size(); ++i) {
    place_of_given.push_back(names.intern(scored.protocol().video_of(given_ids[i])));
    frames.resize(names.size());
    frames[place_of_given.back()].push_back(given[i]);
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
