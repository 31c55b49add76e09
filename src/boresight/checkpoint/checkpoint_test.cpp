#include <fcntl.h>

#include <cmath>
#include <cstring>

#include "boresight/checkpoint/keys.h"
#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/safetensors.h"
#include "boresight/checkpoint/store.h"
#include "boresight/core/bytes.h"
#include "boresight/core/random.h"
#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class Store : public testing::Test {
 protected:
  void begin_save(const CheckpointInfo& info, const std::vector<float>& weights) {
    const CheckpointPart part{
        "model", {{"w", "F32", {weights.size()}, bytes_of<float>(weights)}}, R"({"a": 1})"};
    store.save({&part, 1}, info);
  }
  fs::path save(const CheckpointInfo& info, float weight = 1) {
    begin_save(info, {weight});
    return *store.wait();
  }
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const fs::path& path : list_checkpoints(folder.path())) found.push_back(path.filename());
    return found;
  }

  TemporaryFolder folder;
  CheckpointStore store{folder.path(), 2};
  std::vector<std::string> warnings;
};

TEST_F(Store, HoldsTheValuesFromTheMomentOfSave) {
  std::vector<float> weights(1 << 20, 1.5F);
  const std::string before(bytes_of<float>(weights));
  begin_save({.step = 7, .epoch = 2}, weights);
  std::fill(weights.begin(), weights.end(), 0.0F);
  const Checkpoint saved(*store.wait());
  const CheckpointPart part = saved.read("model");
  EXPECT_TRUE(part.tensor("w").bytes == before);
  EXPECT_EQ(part.json, R"({"a": 1})");
  EXPECT_EQ(saved.info().epoch, 2);
  EXPECT_THAT(saved.parts(), ElementsAre("model"));
  EXPECT_THAT(error_of([&] { return saved.read("ema"); }), HasSubstr("it has model"));
}

TEST_F(Store, KeepsTheLastStepsTheBestAndTheFinal) {
  save({.step = 1, .best = true});
  save({.step = 2, .best = true});
  save({.step = 3, .final = true});
  for (const int step : {4, 5, 6, 6}) save({.step = step});
  EXPECT_THAT(names(),
              ElementsAre("000002-step-2", "000003-step-3", "000005-step-5", "000007-step-6"));
  for (const auto& [which, step] : {std::pair{"best", 2}, {"final", 3}, {"latest", 6}}) {
    EXPECT_EQ(find_checkpoint(folder.path(), which, warnings)->info().step, step);
    EXPECT_EQ(Checkpoint(folder.path() / which).info().step, step);
  }
}

TEST_F(Store, ALabelKeepsAnEarlierStepUntilItMovesToOneThatWasSaved) {
  save({.step = 1, .best = true});
  save({.step = 2, .best = true, .labels = {{"highest-AP", 1}}});
  for (const int step : {4, 5, 6}) save({.step = step, .labels = {{"highest-AP", 3}}});
  EXPECT_THAT(names(),
              ElementsAre("000001-step-1", "000002-step-2", "000004-step-5", "000005-step-6"));
  save({.step = 7, .labels = {{"best", 1}, {"highest-AP", 1}}});
  EXPECT_THAT(names(), ElementsAre("000001-step-1", "000005-step-6", "000006-step-7"));
  EXPECT_EQ(find_checkpoint(folder.path(), "best", warnings)->info().step, 1);
  EXPECT_THAT(error_of([&] { save({.labels = {{"../up", 0}}}); }), HasSubstr("cannot label"));
}

TEST_F(Store, ALentTensorIsHeldUntilItIsWritten) {
  auto bytes = std::make_shared<std::string>(kChecksumBlock + 5, 'x');
  const std::weak_ptr<std::string> watched = bytes;
  {
    CheckpointPart part{"model",
                        {{"a", "U8", {2}, "ab"}, {"w", "U8", {bytes->size()}, *bytes, true}}};
    part.owner = std::move(bytes);
    store.save({&part, 1}, {});
  }
  EXPECT_FALSE(watched.expired());
  EXPECT_EQ(Checkpoint(*store.wait()).read("model").tensor("w").bytes.size(), kChecksumBlock + 5);
  EXPECT_TRUE(watched.expired());
}

TEST_F(Store, AnyFlippedByteNamesItsFileAndFallsBack) {
  save({.step = 1});
  for (const fs::path& file :
       std::vector<fs::path>(fs::directory_iterator(save({.step = 2})), {})) {
    const std::string sound = read_file(file);
    const auto overwrite = [&](const std::string& bytes) { File(file, O_WRONLY).write(bytes); };
    for (size_t at = 0; at < sound.size(); ++at) {
      std::string damaged = sound;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
      overwrite(damaged);
      warnings.clear();
      ASSERT_EQ(find_checkpoint(folder.path(), "latest", warnings)->info().step, 1) << file << at;
      ASSERT_THAT(warnings, ElementsAre(HasSubstr(file.native())));
    }
    overwrite(sound);
  }
}

TEST_F(Store, SetsDamageAsideButNeverStartsAgain) {
  const fs::path older = save({.step = 1});
  fs::remove(save({.step = 2}) / "model.json");
  EXPECT_EQ(store.resume(warnings)->path(), older);
  EXPECT_TRUE(fs::exists(folder.path() / "000002-step-2.damaged"));
  fs::resize_file(older / "model.safetensors", 10);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(error_of([&] { return store.resume(warnings); }),
                HasSubstr("000001-step-1/model.safetensors"));
  }
}

TEST_F(Store, ANewerFormatIsNotMistakenForDamage) {
  save({.step = 1});
  write_file(save({.step = 2}) / kManifestFile, seal_manifest(R"("version": 2})"));
  EXPECT_THAT(error_of([&] { return store.resume(warnings); }), HasSubstr("newer Boresight"));
}

TEST_F(Store, DivergedWeightsReplaceNothing) {
  EXPECT_THAT(error_of([&] { save({.step = 1}, NAN); }), HasSubstr("NaN"));
  save({.step = 2, .best = true});
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    EXPECT_THAT(error_of([&] { save({.step = 3, .best = true}, bad); }), HasSubstr("\"model/w\""));
  }
  EXPECT_THAT(names(), ElementsAre("000001-step-2"));
}

TEST_F(Store, AnInfinityThatWasAlwaysThereIsSaved) {
  save({.step = 1}, -INFINITY);
  EXPECT_THAT(Checkpoint(save({.step = 2}, -INFINITY)).infinite(), ElementsAre("model/w"));
}

TEST_F(Store, RefusesBadPartsBeforeWriting) {
  const auto problem = [&](const std::vector<CheckpointPart>& parts) {
    return error_of([&] { store.save(parts, {}); });
  };
  EXPECT_THAT(problem({{"../up"}}), HasSubstr("cannot name a part"));
  EXPECT_THAT(problem({{"a"}, {"a"}}), HasSubstr("cannot name a part"));
  EXPECT_THAT(problem({{"a", {{"w", "F32", {2}, "1234"}}}}), HasSubstr("does not fit"));
  EXPECT_THAT(problem({{"a", {{"w", "F33", {1}, "1234"}}}}), HasSubstr("unknown dtype"));
  EXPECT_FALSE(store.wait());
}

std::string safetensors_file(std::string_view header, std::string_view data) {
  ByteWriter out;
  out.text(header);
  return out.bytes + std::string(data);
}

TEST(Safetensors, RefusesWhatTheFormatForbids) {
  const auto problem = [](const std::string& entries) {
    return error_of([&] { return parse_safetensors(safetensors_file(entries, "1234"), "f"); });
  };
  const auto entry = [](const char* name, const char* shape, const char* range) {
    return std::string("\"") + name + R"(": {"dtype": "U8", "shape": )" + shape +
           R"(, "data_offsets": )" + range + "}";
  };
  const std::string first = "{" + entry("a", "[2]", "[0, 2]");
  EXPECT_THAT(problem(first + "}"), HasSubstr("bytes follow"));
  EXPECT_THAT(problem(first + "," + entry("a", "[2]", "[2, 4]") + "}"), HasSubstr("twice"));
  EXPECT_THAT(problem(first + "," + entry("b", "[3]", "[1, 4]") + "}"), HasSubstr("overlaps"));
  EXPECT_THAT(problem(first + "," + entry("b", "[3]", "[2, 5]") + "}"), HasSubstr("outside"));
  EXPECT_THAT(problem("{" + entry("a", "[4294967296, 4294967296]", "[0, 0]") + "}"),
              HasSubstr("does not fit"));
  EXPECT_THAT(problem("{" + entry("a", "[-4]", "[0, 4]") + "}"), HasSubstr("\"shape\""));
  EXPECT_THAT(problem(std::string(5000, '[')), HasSubstr("too deeply"));
}

TEST(Safetensors, MutatedFilesParseOrAreRefused) {
  std::vector<SavedTensor> tensors = {{"b", "U8", {3}, "abc"}, {"a", "F32", {1, 2}, "12345678"}};
  const std::string sound = safetensors_header(tensors, "f") + "12345678abc";
  EXPECT_EQ(parse_safetensors(sound, "f")[1].bytes, "abc");
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string file = sound;
    file[random.below(file.size())] = "0123456789[]{},\"-"[random.below(17)];
    if (random.chance(0.1)) file.resize(random.below(file.size()));
    refused += error_of([&] { return parse_safetensors(file, "f"); }).starts_with("f: ") ? 1 : 0;
  }
  EXPECT_GT(refused, 500);
}

TEST(Safetensors, KnowsInfinityAndNanInEachFloatType) {
  const auto of = [](const char* dtype, auto bits) {
    return finiteness({"w", dtype, {1}, bytes_of<decltype(bits)>({&bits, 1})});
  };
  EXPECT_EQ(of("F16", uint16_t{0xFBFF}), Finiteness::kFinite);
  EXPECT_EQ(of("F16", uint16_t{0xFC00}), Finiteness::kInfinite);
  EXPECT_EQ(of("BF16", uint16_t{0x7C00}), Finiteness::kFinite);
  EXPECT_EQ(of("BF16", uint16_t{0xFFC0}), Finiteness::kNan);
  EXPECT_EQ(of("F64", -1.7e308), Finiteness::kFinite);
  EXPECT_EQ(of("F64", double{NAN}), Finiteness::kNan);
  EXPECT_EQ(of("I32", NAN), Finiteness::kFinite);
}

KeyMatch match_names(const std::vector<std::string>& file, const std::vector<std::string>& model) {
  const auto keys = [](const std::vector<std::string>& names) {
    std::vector<KeyShape> list;
    for (const std::string& name : names) list.push_back({name, {1}});
    return list;
  };
  return match_keys(keys(file), keys(model), false, "f");
}

TEST(Keys, WrappersDoNotMatterOnEitherSide) {
  const std::vector<std::string> prefixes = {"", "module.", "_orig_mod.",
                                             "module._orig_mod.module."};
  for (const std::string& from : prefixes) {
    for (const std::string& to : prefixes) {
      const std::string saved = std::string(from).append("a.").append(to).append("w");
      EXPECT_THAT(match_names({saved}, {to + "a.w"}).loaded, ElementsAre(Pair(saved, to + "a.w")));
    }
  }
}

TEST(Keys, OtherNamesThatContainModuleAreUntouched) {
  const KeyMatch match = match_names({"submodule.w", "a.module"}, {"subw", "w", "a.module"});
  EXPECT_THAT(match.unexpected, ElementsAre("submodule.w"));
  EXPECT_THAT(match.missing, ElementsAre("subw", "w"));
}

TEST(Keys, ARealChildNamedModuleKeepsItsOwnWeights) {
  const KeyMatch match = match_names({"module.module.w", "module.w"}, {"w", "module.w"});
  EXPECT_THAT(match.loaded,
              ElementsAre(Pair("module.w", "w"), Pair("module.module.w", "module.w")));
  EXPECT_THAT(match.skipped, IsEmpty());
}

TEST(Keys, CollisionsAndNoMatchAreErrors) {
  EXPECT_THAT(error_of([] { return match_names({"w", "module.w"}, {"w"}); }), HasSubstr("collide"));
  EXPECT_THAT(error_of([] { return match_names({"a"}, {"b"}); }), HasSubstr("no tensor fits"));
}

}  // namespace
}  // namespace boresight::detail
