#include <bit>
#include <charconv>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/formats/json_oracle.h"
#include "boresight/io/record_patterns.h"

namespace boresight::detail {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class ResultsGenerator {
 public:
  explicit ResultsGenerator(uint64_t seed) : random_(seed) {}

  std::string number() {
    const double size = std::pow(10, random_.between(-4, 6));
    const double value = random_.uniform(-0.2, 1) * size;
    switch (random_.below(7)) {
      case 0:
        return str("{}", value);
      case 1:
        return str("{}", double{static_cast<float>(value)});
      case 2:
        return str("{:.{}f}", value, random_.between(0, 26));
      case 3:
        return str("{:.{}e}", value, random_.between(0, 18));
      case 4:  // Halfway between two doubles, where a careless conversion rounds the wrong way.
        return str("{}.5", (int64_t{1} << 52) + random_.below(1000));
      case 5:
        return str("{}", random_.below(10));
      default:
        return str("{:.2f}", value);
    }
  }

  std::string results(size_t count) {
    std::vector<std::string> records(count);
    for (std::string& text : records) {
      std::vector<std::string> members = {
          member("image_id",
                 random_.chance(0.9) ? str("{}", random_.below(5)) : R"("é\u00e9\n\\")"),
          member("category_id", "1"), member("score", number()),
          member("bbox", list("[", {number(), number(), number(), number()}, "]"))};
      if (random_.chance(0.3)) members.push_back(member("extra", value(3)));
      if (random_.chance(0.3)) random_.shuffle(members);
      text = list("{", members, "}");
    }
    return list("[", records, "]");
  }

  void mutate(std::string& text) {
    constexpr std::string_view kBytes = "0019..,,--+eE\"\"\\[]{}: \n\tu/\x01\xC3\xFF";
    const size_t at = random_.below(text.size());
    const char byte = random_.chance(0.03) ? '\0' : kBytes[random_.below(kBytes.size())];
    const uint64_t kind = random_.below(10);
    text.replace(at, kind == 0 ? text.size() : kind < 7 ? 1 : 0, kind < 4 ? 0 : 1, byte);
  }

 private:
  std::string space() {
    constexpr const char* kSpaces[] = {
        " ", "\n    ", "\r\n\t",
        "                                                                      "};
    return random_.chance(0.75) ? "" : kSpaces[random_.below(4)];
  }
  std::string member(const char* key, const std::string& text) {
    return str("\"{}\"{}:{}{}", key, space(), space(), text);
  }
  std::string list(std::string open, std::vector<std::string> items, const char* close) {
    for (std::string& item : items)
      item = str("{}{}{}", space(), item, random_.chance(0.1) ? space() : "");
    return open.append(joined(items, ",")).append(close);
  }
  std::string value(int depth) {
    // Among them are decoys for a thread that is looking for the start of a record.
    constexpr const char* kLeaves[] = {
        "true",
        "false",
        "null",
        "[]",
        "{}",
        R"("},{\"image_id\":1}")",
        R"([{"image_id":7},{"image_id":8,"bbox":[1,2,3,4],"score":1}])"};
    if (depth == 0 || random_.chance(0.5))
      return random_.chance(0.7) ? number() : kLeaves[random_.below(7)];
    if (random_.chance(0.3)) return list("{", {member("bbox", value(depth - 1))}, "}");
    std::vector<std::string> items(random_.below(9));
    for (std::string& item : items) item = value(depth - 1);
    return list("[", items, "]");
  }

  Random random_;
};

Table results_from(const std::string& text, const CocoReading& reading = {true, true}) {
  return read_coco_results(Input(text, "dt.json"), reading);
}

TEST(CocoJson, NumbersAreCorrectlyRounded) {
  ResultsGenerator generator(1);
  std::vector<std::string> spellings = {
      "-0.0",    "0.0", "18446744073709551615", "18440000000000000000", "9007199254740993",
      "4.9e-324"};
  while (spellings.size() < 60000) spellings.push_back(generator.number());
  std::erase(spellings, "-0");
  spellings.resize(spellings.size() / 3 * 3);
  const std::string text = R"([{"image_id":1,"score":1,"keypoints":[)" + joined(spellings) + "]}]";
  for_each_instruction_set([&] {
    const Table table = results_from(text);
    for (size_t i = 0; i < spellings.size(); ++i) {
      ASSERT_EQ(std::bit_cast<uint64_t>(table.pose(0)[i]),
                std::bit_cast<uint64_t>(std::strtod(spellings[i].c_str(), nullptr)))
          << spellings[i];
    }
  });
}

TEST(CocoJson, NumbersInPatternsAreCorrectlyRounded) {
  ResultsGenerator generator(2);
  Random random(3);
  std::vector<std::string> spellings = {"1",
                                        "-0.0",
                                        "0.0",
                                        "9007199254740993",
                                        "9007199254740992.5",
                                        "4503599627370497.5",
                                        "4.9e-324",
                                        "2305843009213693953",
                                        "0.0000000000000000000001",
                                        "0.00000000000000000000001"};
  while (spellings.size() < 40000) {
    spellings.push_back(generator.number());
    const double value =
        static_cast<double>(random.below(1 << 30)) / static_cast<double>(1 + random.below(1 << 24));
    spellings.push_back(str("{}", value));
    // Close to halfway between two doubles.
    spellings.push_back(
        str("{:.{}f}", (1.0L * value + std::nextafter(value, 0.0)) / 2, random.between(12, 17)));
  }
  std::erase(spellings, "-0");
  std::vector<std::string> records;
  for (const std::string& score : spellings)
    records.push_back(
        str(R"({{"image_id":1,"category_id":2,"bbox":[1,2,3,4],"score":{}}})", score));
  const std::string text = "[" + joined(records) + "]";
  for_each_instruction_set([&] {
    const Table table = results_from(text);
    for (size_t i = 0; i < spellings.size(); ++i) {
      ASSERT_EQ(std::bit_cast<uint64_t>(table.score[i]),
                std::bit_cast<uint64_t>(std::strtod(spellings[i].c_str(), nullptr)))
          << spellings[i];
    }
  });
}

// The keys of results and of annotations, with a number in place of each #.
constexpr const char* kAlikeRecords[] = {
    R"({"image_id": 7, "category_id": 10, "bbox": [#, #, #, #], "score": #})",
    R"({"score":#,"file_name":"a\\1.jpg","image_id":"a1","category_id":0,"meta":{"on":true,"k":[#]},"keypoints":[#,#,#]})",
    R"({"image_id":12,"segmentation":{"size":[2,25],"counts":"\\16"},"category_id":3,"score":#})",
    R"({"segmentation": [[1, 2.5, 3, 4, 5, 6], [7, 8]], "area": #, "iscrowd": 0, "image_id": 7, "bbox": [#, #, #, #], "category_id": 10, "id": 5})",
    R"({"num_keypoints":1,"area":#,"ignore":1,"keypoints":[#,#,#],"image_id":8,"bbox":[#,#,#,#],"category_id":1,"id":15})"};

TEST(CocoJson, RecordsThatAreAlikeAndTheirMutationsAreReadAsWithoutPatterns) {
  uint64_t seed = 0;
  for_each_instruction_set([&] {
    for (size_t round = 0; round < 30; ++round) {
      ResultsGenerator generator(++seed);
      std::vector<std::string> records(4, kAlikeRecords[round % 5]);
      for (std::string& record : records) {
        for (size_t at = 0; (at = record.find('#')) != std::string::npos;)
          record.replace(at, 1, generator.number());
      }
      const bool truth = round % 5 >= 3;
      const std::string list = "[" + joined(records, round % 2 == 0 ? "," : ",\n  ") + "]";
      const std::string text = truth ? R"({"images":[{"id":7}],"annotations":)" + list + "}" : list;
      ASSERT_EQ(
          (truth ? read_coco_truth : read_coco_results)(Input(text, "a"), {true, true}).size(), 4);
      for (int mutation = 0; mutation < 24; ++mutation) {
        std::string mutated = text + (mutation % 2 == 0 ? "" : " ");
        if (mutation > 1) generator.mutate(mutated);
        ASSERT_EQ(disagreement_with_simdjson(mutated), "") << mutated;
      }
    }
  });
}

TEST(RecordPatterns, LaterRecordsMatchInAnyOrderOfKeysThatWasSeen) {
  const std::string records =
      R"({"a":1,"b":"x"},{"b":"y","a":2.5},{"a":-3e2,"b":"z\\"},{"b":"","a":4},{"c":5})";
  const std::string padded =
      std::string(kJsonPadding, '\0') + records + std::string(kJsonPadding + 1, '\0');
  const std::string_view text(&padded[kJsonPadding], records.size());
  for_each_instruction_set([&] {
    RecordPatterns patterns({}, {}, 100);
    patterns.learn(text.data(), &text[16], [](const auto&) { return 7; });
    patterns.learn(&text[16], &text[34], [](const auto&) { return 8; });
    std::vector<std::string> seen;
    for (const MatchedRecord& record : patterns.match(text, &text.back()))
      seen.push_back(str("{} {} {}", record.label, record.numbers[0], record.texts[0]));
    EXPECT_THAT(seen, testing::ElementsAre("7 1 x", "8 2.5 y", "7 -300 z\\", "8 4 "));
  });
}

TEST(CocoJson, EveryShortListIsJudgedAsSimdjsonDoes) {
  constexpr std::string_view kAlphabet = "01.,- e";
  simdjson::dom::parser parser;
  for_each_instruction_set([&] {
    for (size_t code = 0; code < 19608; ++code) {  // Every string of up to five characters.
      std::string text = "[";
      for (size_t rest = code; rest > 0; rest = (rest - 1) / 7) text += kAlphabet[(rest - 1) % 7];
      text += ']';
      if (may_exceed_simdjson(text)) continue;
      const std::string padded =
          std::string(kJsonPadding, '\0') + text + std::string(kJsonPadding + 1, '\0');
      JsonScanner json(&padded[kJsonPadding]);
      bool taken = true;
      try {
        json.skip_value();
      } catch (const JsonProblem&) {
        taken = false;
      }
      ASSERT_EQ(taken, parser.parse(text).error() == simdjson::SUCCESS) << text;
    }
  });
}

TEST(CocoJson, GeneratedAndMutatedFilesAreJudgedAsSimdjsonDoes) {
  uint64_t seed = 0;
  for_each_instruction_set([&] {
    for (int round = 0; round < 60; ++round) {
      ResultsGenerator generator(++seed);
      const size_t count = 1 + seed % 6;
      const std::string text = generator.results(count);
      ASSERT_EQ(results_from(text).size(), count) << text;
      ASSERT_EQ(disagreement_with_simdjson(text), "") << text;
      for (int mutation = 0; mutation < 12; ++mutation) {
        std::string mutated = text;
        generator.mutate(mutated);
        ASSERT_EQ(disagreement_with_simdjson(mutated), "") << mutated;
      }
    }
  });
}

TEST(CocoJson, RecordsLongerThanAStretchAreReadWhole) {
  const std::string record =
      str(R"({{"image_id":1,"note":"{}","bbox":[1,2,3,4],"score":0.5}})", std::string(50000, 'x'));
  for (const std::string& text : {"[" + joined({record, record, record}) + "]",
                                  joined({record, record, record}, "\r\n\r\n")}) {
    EXPECT_EQ(results_from(text, {.threads = 4, .stretch = 1000}).size(), 3);
  }
}

TEST(CocoJson, StreamedPiecesHoldWholeImagesWithTheirShapes) {
  std::vector<std::string> records;
  for (int i = 0; i < 3000; ++i)
    records.push_back(
        str(R"({{"image_id":{},"keypoints":[{},0,1],"score":1}})", i < 900 ? 0 : i / 7, i));
  for (const size_t threads : {1, 3}) {
    std::vector<double> seen;
    std::mutex mutex;
    const auto take = [&](const Table& piece) {
      const auto first = static_cast<size_t>(piece.pose(0)[0]);
      EXPECT_TRUE(first == 0 || first == 900 || (first > 900 && first % 7 == 0));
      EXPECT_LT(piece.size(), 1200);
      const std::scoped_lock lock(mutex);
      for (size_t row = 0; row < piece.size(); ++row) {
        EXPECT_EQ(piece.pose(row)[0], first + row);
        seen.push_back(piece.pose(row)[0]);
      }
    };
    EXPECT_TRUE(
        stream_coco_results(Input(joined(records, "\n"), "dt"), {true, true, threads, 300}, take));
    ASSERT_EQ(seen.size(), records.size());
    std::ranges::sort(seen);
    for (size_t i = 0; i < seen.size(); ++i) ASSERT_EQ(seen[i], i);
  }
}

TEST(CocoJson, StreamedPiecesHaveWholeColumnsWhereTheLastRowsLackAShape) {
  const std::string bare = R"({"image_id":1,"bbox":[0,0,8,8],"score":1)";
  const std::string shaped = bare + R"(,"segmentation":[[0,0,8,0,8,8]],"keypoints":[1,2,1]})";
  size_t rows = 0;
  const auto take = [&](const Table& piece) {
    rows += piece.size();
    EXPECT_EQ(piece.mask.size(), piece.size());
    EXPECT_EQ(piece.keypoints.size(), piece.size());
  };
  EXPECT_TRUE(
      stream_coco_results(Input("[" + shaped + "," + bare + "}]", "dt"), {true, true}, take));
  EXPECT_EQ(rows, 2);
}

TEST(CocoJson, EveryTruncationIsRefusedWithItsByte) {
  const std::string text =
      R"({"info":{"a":[1.5]},"images":[{"id":1}],"annotations":[{"image_id":1,"category_id":2,"bbox":[1,2,3,4.5]}]})";
  EXPECT_EQ(read_coco_truth(Input(text, "gt.json"), {}).size(), 1);
  EXPECT_THAT(error_of([] { return read_coco_truth(Input("", "gt.json"), {}); }),
              HasSubstr("gt.json: the file is empty; export"));
  for (size_t size = 1; size < text.size(); ++size) {
    EXPECT_THAT(
        error_of([&] { return read_coco_truth(Input(text.substr(0, size), "gt.json"), {}); }),
        AllOf(HasSubstr("gt.json: "), HasSubstr(str("byte {}", size)), HasSubstr("truncated")));
  }
}

TEST(CocoJson, AnErrorNamesTheRecordAndShowsIt) {
  const std::string text =
      R"([{"image_id":1,"bbox":[1,2,3,4],"score":1}, {"image_id":7,"bbox":[1,2,1e999,4],"score":1}])";
  EXPECT_THAT(error_of([&] { return results_from(text); }),
              AllOf(HasSubstr("dt.json: record 2, byte 44: bbox holds inf"),
                    HasSubstr(R"({"image_id":7)")));
}

TEST(CocoJson, DeepNestingIsRefusedWithoutRecursingFar) {
  EXPECT_THAT(error_of([] { return results_from(R"([{"x":)" + std::string(1000000, '[')); }),
              HasSubstr("nested deeper"));
}

}  // namespace
}  // namespace boresight::detail
