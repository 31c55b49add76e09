// Every protocol on its stored sample, through the C++ API and so under the sanitizers.
#include <set>

#include "boresight/core/testing.h"
#include "boresight/eval/evaluation.h"
#include "boresight/io/mat.h"
#include "boresight/io/npy.h"

namespace boresight::detail {
namespace {

const std::filesystem::path kSamples = BORESIGHT_SOURCE_DIR "/tests/fixtures/protocols";

struct StoredSample {
  const char *protocol, *truth, *results;
};
constexpr StoredSample kStoredSamples[] = {
    {"widerface", "widerface/gt", "widerface/dt"},
    {"ava", "ava/gt.csv", "ava/dt.csv"},
    {"ava-slowfast", "ava/gt.csv", "ava/dt.csv"},
    {"frames", "frames/gt", "frames/dt"},
    {"frames-act", "frames/gt", "frames/dt"},
    {"tubes", "tubes/finalAnnots.mat", "tubes/dt"},
    {"recall", "recall/gt.json", "recall/dt.json"},
    {"lvis", "lvis/gt.json", "lvis/dt.json"},
    {"pose3d", "pose3d/gt.npy", "pose3d/dt.npy"},
    {"mot", "mot/gt", "mot/tracks"},
    {"crowdpose", "crowdpose/gt.json", "crowdpose/dt.json"},
};

TEST(Protocols, ShardsMergeToTheWhole) {
  for (const StoredSample& sample : kStoredSamples) {
    const Settings settings = {{"protocol", sample.protocol}};
    Evaluator merged(kSamples / sample.truth, settings, 1);
    for (size_t index = 0; index < 2; ++index) {
      const Evaluator shard(kSamples / sample.truth, settings, 2);
      Evaluation::of(shard).add_file(kSamples / sample.results, {index, 2});
      merged.merge(shard.to_bytes());
    }
    const Scores whole = evaluate(kSamples / sample.truth, kSamples / sample.results, settings);
    EXPECT_GT(whole.metrics[0].value, 0) << sample.protocol;
    EXPECT_EQ(Evaluator::from_bytes(merged.to_bytes()).compute(Missing::kError).to_json(),
              whole.to_json());
  }
}

TEST(Protocols, ARepeatedVideoCountsTwice) {
  GroundTruth truth;
  const double box[] = {0, 0, 9, 9};
  const double score[] = {0.5};
  const Id label[] = {1};
  for (const char* frame : {"a_00001", "a_00002", "b_00001", "b_00002"})
    truth.add({frame}, {.boxes_xyxy = box, .category_ids = label});
  Evaluator evaluator(truth, {{"protocol", "tubes"}});
  evaluator.add("a_00001", {.boxes_xyxy = box, .scores = score, .category_ids = label});
  Evaluation& inside = Evaluation::of(evaluator);
  EXPECT_EQ(inside.protocol().video_of("a_00002"), Id("a"));
  const auto all = inside.matches(Missing::kEmpty);
  const std::vector resample = {all[0], all[0], all[1], all[1], all[2], all[3]};
  EXPECT_NEAR(*evaluator.compute()["mAP@0.5"], 1.0 / 2, 1e-5);
  EXPECT_NEAR(*inside.protocol().summarize({inside.catalog(), resample})["mAP@0.5"], 2.0 / 3, 1e-5);
}

TEST(Protocols, AChangedByteInABinaryFileIsReadOrRefused) {
  std::set<bool> refused;
  for (const char* file : {"widerface/gt/wider_hard_val.mat", "pose3d/gt.npy"}) {
    const std::string whole = read_file(kSamples / file);
    for (size_t at = 0; at < std::min<size_t>(whole.size(), 600); ++at) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ (at * 37 | 1));
      const std::string error = error_of([&] {
        if (whole.starts_with(kNpyMagic)) return (void)parse_npy(bytes, "sample");
        (void)parse_mat(bytes, "sample", {"gt_list"});
      });
      refused.insert(error.starts_with("sample: "));
      EXPECT_TRUE(error.starts_with("sample: ") || error == "(nothing was thrown)") << error;
    }
  }
  EXPECT_EQ(refused.size(), 2);
}

}  // namespace
}  // namespace boresight::detail
