#include "boresight/labels/labels.h"

#include <thread>

#include "boresight/core/testing.h"

namespace boresight {
namespace {

using testing::ElementsAre;

void add_pose(Detections& found, const Id& image, double value) {
  const std::vector<double> pose = {value, value + 1, 1};
  const std::vector<double> score = {value};
  found.add(image, {.scores = score, .keypoints = pose});
}

TEST(Annotations, RowsOfOneImageAreAViewOnlyIfTheyLieTogether) {
  Detections found;
  add_pose(found, 1, 10);
  add_pose(found, 2, 20);
  add_pose(found, 1, 30);
  EXPECT_EQ(found[2].scores().values.data(), found.rows().scores().values.data() + 1);
  const Array apart = found[1].scores();
  EXPECT_THAT(std::vector(apart.values.begin(), apart.values.end()), ElementsAre(10, 30));
  EXPECT_THAT(found[1].keypoints().shape, ElementsAre(2, 1, 3));
  EXPECT_EQ(found[1].boxes_xyxy().values[5], 31);
  EXPECT_THAT(found.select({.min_score = 20}).rows().image_ids(), ElementsAre(Id(2), Id(1)));
}

TEST(Annotations, CopiesAreReadAndChangedOnSeparateThreads) {
  auto original = std::make_unique<Detections>();
  add_pose(*original, 0, 5);
  std::vector<Detections> copies(4, *original);
  original.reset();
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < copies.size(); ++i) {
      threads.emplace_back([&own = copies[i], i] {
        for (int image = 1; image <= 200; ++image) {
          EXPECT_EQ(own[0].keypoints().values[0], 5);
          add_pose(own, image, static_cast<double>(i));
        }
      });
    }
  }
  for (size_t i = 0; i < copies.size(); ++i) {
    EXPECT_EQ(copies[i].size(), 201);
    EXPECT_EQ(copies[i][1].keypoints().values[0], i);
  }
}

}  // namespace
}  // namespace boresight
