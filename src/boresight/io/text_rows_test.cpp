#include "boresight/io/text_rows.h"

#include "boresight/core/testing.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

// Rows of "image x1 score", spelled one way.
std::string rows_read(std::string_view text, TextRows::Separator usual) {
  TextRows rows(text, "f.txt", usual);
  rows.skip_header("image x1 score", 3);
  std::string read;
  while (rows.next()) {
    rows.require(3, 3, "image x1 score");
    const double x1 = rows.number(1, "x1");
    read += str("[{} {} {}]", rows[0], x1, rows.number(2, "score"));
  }
  return read;
}

TEST(TextRows, EveryWayOfSavingGivesTheSameRows) {
  for (const char* text : {
           "a,1.5,0.25\nb,-2,1\n",
           "a 1.5 0.25 \r\n\r\nb  -2 1",
           "a,1.5,0.25,,\r,,,\rb,-2,1\r\x1A",
           "sep=;\na;1,5;0,25\nb;\u22122;1,000\n",
           "sep=,\na,1.5,0.25\nb,-2,1",
           "image,x1,score,note\na,1.5,0.25,fine\nb,-2,1",
           "a\t1.5\t.25\nb\t-2\t+1\n",
           "a 1.5 0.25\n# A remark.\nb | -2 | 1e0\n",
           "\"a\", \"1.5\" ,0.25\n b , -2 , 1\xC2\xA0\n",
           "Column1,Column2,Column3\na,1.5,0.25\nb,-2,1\n",
           "Run 7\n\nimage,x1,score\na,1.5,0.25\nb,-2,1\n",
           ",Confidence,Image_ID,xmin\n0,0.25,a,1.5\n1,1,b,-2\n",
       }) {
    for (const auto usual : {TextRows::kCommas, TextRows::kSpaces})
      EXPECT_EQ(rows_read(text, usual), "[a 1.5 0.25][b -2 1]") << text;
  }
  EXPECT_EQ(rows_read("a 1,5\t0,25", TextRows::kSpaces), "[a 1.5 0.25]");
  EXPECT_EQ(rows_read("\"a,\"\"b\",1,2\nc d,1,2", TextRows::kCommas), "[a,\"b 1 2][c d 1 2]");
}

TEST(TextRows, RefusalsNameTheFileAndTheLine) {
  const auto error = [](std::string_view text) {
    return error_of([&] { rows_read(text, TextRows::kCommas); });
  };
  EXPECT_THAT(error("a,1,2\r\n\r\nb,1\r\n"), HasSubstr("f.txt: line 3: the row has 2 fields"));
  EXPECT_THAT(error("a,x,2"), HasSubstr("line 1: x1 is \"x\""));
  EXPECT_THAT(error("a,,2"), HasSubstr("line 1: x1 is \"\""));
  EXPECT_THAT(error("a,1,nan"), HasSubstr("must be finite"));
  EXPECT_THAT(error("a,\"1,234\",2"), HasSubstr("x1 is \"1,234\""));
  EXPECT_THAT(error("a,\"1,2"), HasSubstr("not closed"));
  EXPECT_THAT(error("oops\na,1,2"), HasSubstr("line 1: the row has 1 field"));
  EXPECT_THAT(error("a,1,2\n#NAME?,1,2"), HasSubstr("line 2: a spreadsheet has replaced"));
  EXPECT_THAT(error("tensor(0),tensor(1.5),tensor(2)"), HasSubstr("line 1: x1 is"));
  EXPECT_THAT(error("None,None,None\na,1,2"), HasSubstr("line 1: x1 is"));
  EXPECT_THAT(error("score,name,left\n1,a,2"), HasSubstr("unusual order"));
}

TEST(TextRows, NumbersAreCorrectlyRounded) {
  for (uint64_t i = 1; i < 5000; ++i) {
    const uint64_t bits = i * 0x9E3779B97F4A7C15;
    std::string text = std::to_string(bits).substr(0, 2 + i % 17);
    text.insert(1 + bits % (text.size() - 1), ".");
    TextRows rows(text, "", TextRows::kSpaces);
    ASSERT_TRUE(rows.next());
    ASSERT_EQ(rows.number(0, ""), std::strtod(text.c_str(), nullptr)) << text;
  }
}

}  // namespace
}  // namespace boresight::detail
