#include "boresight/dataset/image_names.h"

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

uint32_t find_among(const std::vector<std::string>& names, std::string_view wanted) {
  return NameIndex({names.begin(), names.end()}).find(ImageName(wanted));
}

TEST(NameIndex, AStemIsEnoughUntilItRepeats) {
  EXPECT_EQ(find_among({"val/a.jpg", "b.png"}, "C:\\runs\\a.txt"), 0);
  EXPECT_EQ(find_among({"000139.jpg", "139.jpg"}, "139.txt"), 1);
  EXPECT_EQ(find_among({"000139.jpg", "b.jpg"}, "139.txt"), 0);
  EXPECT_EQ(find_among({"a.jpg"}, "A.txt"), kNone);
  EXPECT_EQ(find_among({"caf\xC3\xA9.jpg"}, "cafe\xCC\x81.txt"), 0);
}

TEST(NameIndex, FoldersAndThenTheExtensionDecideAmongEqualStems) {
  const std::vector<std::string> names = {"v1/images/1.jpg", "v2/images/1.jpg", "v2/images/1.png"};
  EXPECT_EQ(find_among(names, "/runs/v1/labels/1.txt"), 0);
  EXPECT_EQ(find_among(names, "v2/1.png"), 2);
  EXPECT_EQ(find_among(names, "v2/1.txt"), NameIndex::kAmbiguous);
  EXPECT_EQ(find_among(names, "v3/1.txt"), NameIndex::kAmbiguous);
  EXPECT_EQ(find_among({"1.jpg", "v1/1.jpg"}, "runs/1.txt"), 0);
}

TEST(ImageIds, AreStemsOrElsePathsBelowTheSharedFolder) {
  Table table;
  EXPECT_THAT(image_ids_of({"/d/v1/a.jpg", "/d/v2/b.jpg"}, table, nullptr), ElementsAre("a", "b"));
  EXPECT_THAT(image_ids_of({"/d/v1/a.jpg", "/d/v12/a.jpg", "/d/b.jpg"}, table, nullptr),
              ElementsAre("v1/a", "v12/a", "b"));
  EXPECT_THAT(error_of([&] { (void)image_ids_of({"a.jpg", "a.png"}, table, nullptr); }),
              HasSubstr("a.jpg and a.png have the same name"));
}

}  // namespace
}  // namespace boresight::detail
