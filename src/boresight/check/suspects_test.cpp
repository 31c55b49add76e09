#include "boresight/check/suspects.h"

#include "boresight/core/testing.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

TEST(Suspects, ADroppedLabelComesFirstBesideBoxesThatMakeNoSense) {
  constexpr size_t kImages = 20;
  CheckedSplit split{"all", scene_truth(kImages, {})};
  Table found = split.truth;
  found.score.assign(found.size(), 0.9);
  const Id lacking = split.truth.image_ids[split.truth.image[0]];
  split.truth.image[0] = kNone;
  split.truth.drop_marked_rows();
  for (Table* table : {&split.truth, &found}) {
    table->box[table->size() - 1] = {5, 5, -3, 0};
    table->box[table->size() - 2] = {-1e300, -1e300, 1e301, 1e301};
  }
  split.pictures.resize(split.truth.images.size(), {.found = false});
  const Detections results = std::move(found).into_detections();
  const auto on = [&](size_t threads) {
    DatasetCheck result;
    find_suspects({&split, 1}, results, {}, threads, result);
    return result;
  };
  const DatasetCheck result = on(3);
  EXPECT_EQ(result.suspects_csv(), on(1).suspects_csv());
  EXPECT_EQ(result.suspects.at(0).kind, Suspect::kMissing);
  EXPECT_EQ(result.suspects.at(0).image_id, lacking);
  EXPECT_THAT(result.html(), testing::HasSubstr("no label, found"));
}

}  // namespace
}  // namespace boresight::detail
