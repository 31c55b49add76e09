#include "boresight/formats/text_folder.h"

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;

TEST(TextFolder, FilesAreReadInOrderOfName) {
  const TemporaryFolder folder;
  (void)folder.write("b.TXT",
                     "\xEF\xBB\xBF"
                     "2\n");
  (void)folder.write("a/c.txt", "1" + std::string(200000, '\n') + "3");
  (void)folder.write("._b.txt", "junk");
  (void)folder.write("b.jpg", "junk");
  EXPECT_THAT(list_files(folder.path(), ".txt"), ElementsAre("b.TXT"));
  const std::vector<std::string> files = list_files(folder.path(), ".txt", 1);
  const Table table =
      read_text_files(folder.path(), files, 2, [&](size_t file, TextRows& rows, Table& part) {
        while (rows.next()) {
          part.add_row(part.intern_image(Id(std::string(stem_of(files[file])))),
                       part.intern_category(rows.integer(0, "class")), {});
        }
      });
  EXPECT_THAT(table.image_ids.ids(), ElementsAre(Id("c"), Id("b")));
  EXPECT_THAT(table.category_ids.ids(), ElementsAre(Id(1), Id(3), Id(2)));
}

}  // namespace
}  // namespace boresight::detail
