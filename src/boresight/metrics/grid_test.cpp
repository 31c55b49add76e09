#include <numeric>

#include "boresight/core/random.h"
#include "boresight/core/setting_spec.h"
#include "boresight/core/testing.h"
#include "boresight/metrics/grid_matcher.h"
#include "boresight/metrics/ranking.h"

namespace boresight::detail {
namespace {

struct Extent {
  double left, right;
  uint8_t flags = 0;
};

Table table_of_extents(const std::vector<Extent>& extents) {
  Table table;
  table.list_image(1);
  table.list_category(1);
  for (const Extent& extent : extents) {
    table.add_row(0, 0, {extent.left, 0, extent.right - extent.left, 1}, extent.flags);
    table.score.push_back(1);
  }
  return table;
}

// A letter for each detection at IoU 0.5: a hit, a false alarm, or ignored.
std::string outcomes_at_half(const std::vector<Extent>& objects,
                             const std::vector<Extent>& detections) {
  const Truth truth(table_of_extents(objects), {}, 1);
  const Table found = table_of_extents(detections);
  std::vector<uint32_t> rows(found.size());
  std::iota(rows.begin(), rows.end(), 0);
  const Grid grid;
  MatchesBuilder out(1);
  GridMatcher(truth, grid, box_similarity(truth.table), kCrowd)
      .match({0, truth.image(0), truth.objects[0], found, rows, rows, truth.category_slot}, out);
  std::string letters;
  for (const uint32_t row : rows)
    letters += has_lane(out.hits(row), 0) ? 'H' : has_lane(out.false_alarms(row), 0) ? 'F' : 'i';
  return letters;
}

TEST(GridMatcher, ASecondDetectionFallsBackToAFreeObject) {
  EXPECT_EQ(outcomes_at_half({{0, 10}, {0, 14}}, {{0, 10}, {0, 10}, {0, 10}}), "HHF");
}

TEST(GridMatcher, AmongEqualsTheLaterObjectIsTaken) {
  EXPECT_EQ(outcomes_at_half({{0, 10}, {4, 14}}, {{2, 12}, {0, 10}}), "HH");
  EXPECT_EQ(outcomes_at_half({{4, 14}, {0, 10}}, {{2, 12}, {0, 10}}), "HF");
}

TEST(GridMatcher, ACountedObjectBeatsACrowdWhichIsNeverUsedUp) {
  EXPECT_EQ(outcomes_at_half({{0, 20}, {0, 99, kCrowd}}, {{0, 10}, {0, 10}, {0, 10}}), "Hii");
}

TEST(Ranking, ScoresThatDifferInTheirLastBitsSortAndTiesStayInOrder) {
  Random random(1);
  MatchesBuilder builder(1);
  for (uint32_t i = 0; i < 3000; ++i) {
    builder.add_detection(static_cast<double>(random.between(-1, 1)) *
                              (1 + 0x1p-52 * random.below(50)) * (i % 2 == 0 ? 1 : -1),
                          0, i);
  }
  Arena arena;
  const ImageMatches matches = builder.finish(0, arena);
  Ranking ranking(std::array{&matches}, 1, 1);
  const auto ranked = ranking.sort(0);
  ASSERT_EQ(ranked.size(), 3000);
  for (size_t i = 1; i < ranked.size(); ++i) {
    ASSERT_LT(std::pair(-ranked[i - 1].score(), ranked[i - 1].rank()),
              std::pair(-ranked[i].score(), ranked[i].rank()));
  }
}

TEST(Settings, TextBecomesTheDeclaredKindAndDefaultsAreDropped) {
  const std::vector<SettingSpec> specs = {{"caps", SettingSpec::kNumbers},
                                          {"ranges", SettingSpec::kRanges},
                                          {"type", SettingSpec::kText, "", {"bbox", "segm"}}};
  const Settings expected = {{"caps", {1, 10}},
                             {"ranges", std::vector<AreaRange>{{"all", 0, 1e10}}}};
  EXPECT_TRUE(check_settings({{"caps", "1, 10"}, {"ranges", "all=0:1e10"}, {"type", "bbox"}}, specs,
                             "p") == expected);
  EXPECT_EQ(error_of([&] { return check_settings({{"type", "box"}}, specs, "p"); }),
            "`type` must be one of bbox, segm, not \"box\"");
}

}  // namespace
}  // namespace boresight::detail
