#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <latch>

#include "boresight/core/background.h"
#include "boresight/core/bytes.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/memory.h"
#include "boresight/core/parallel.h"
#include "boresight/core/testing.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

TEST(Id, SpellingsOfOneNumberAreEqualButItsTextIsNot) {
  EXPECT_EQ(Id::from_number("7.0"), Id(7));
  EXPECT_EQ(Id::from_number("0.7e1"), Id(7));
  EXPECT_EQ(Id::from_number("18446744073709551615"), Id(UINT64_MAX));
  EXPECT_NE(Id("7"), Id(7));
}

TEST(Id, NumbersSortByValueBeforeTexts) {
  const std::vector<Id> ids = {Id::from_number("-99999999999999999999"),
                               Id::from_number("-99999999999999999998"),
                               2,
                               Id::from_number("2.5"),
                               10,
                               UINT64_MAX - 1,
                               UINT64_MAX,
                               "10",
                               "2"};
  for (size_t i = 1; i < ids.size(); ++i) EXPECT_TRUE(ids[i - 1] < ids[i]) << i;
}

TEST(Text, ControlCharactersAndBrokenUtf8AreEscaped) {
  EXPECT_EQ(printable("é\x1b[2J\xff"), "é\\x1b[2J\\xff");
}

TEST(JsonWriter, AlwaysWritesValidJson) {
  JsonWriter json;
  json.begin_object().key("a\"\n\xff").array(std::vector{1.0, 0.1, std::nan("")});
  EXPECT_EQ(json.key("id").value(Id(3)).end_object().take(),
            R"({"a\"\u000a\ufffd": [1.0, 0.1, null], "id": 3})");
}

TEST(Bytes, EveryTruncationIsRefused) {
  ByteWriter writer;
  writer.id("name");
  writer.numbers<double>(std::vector{1.5, 2.5});
  const auto read = [&](size_t size) {
    ByteReader reader(std::string_view(writer.bytes).substr(0, size), "state");
    EXPECT_EQ(reader.id(), Id("name"));
    return reader.numbers<double>();
  };
  EXPECT_THAT(read(writer.bytes.size()), testing::ElementsAre(1.5, 2.5));
  for (size_t size = 0; size < writer.bytes.size(); ++size) EXPECT_THROW(read(size), InvalidInput);
}

TEST(Arena, MemoryStaysInPlaceAsItGrowsAndIsAbsorbed) {
  Arena first;
  Arena second;
  std::vector<std::span<int>> spans;
  for (int i = 0; i < 1000; ++i) spans.push_back(second.copy<int>(std::vector(i + 1, i)));
  first.absorb(std::move(second));
  spans.push_back(first.copy<int>(std::vector(9, 1000)));
  for (int i = 0; i <= 1000; ++i) EXPECT_EQ(spans[i].front() + spans[i].back(), 2 * i);
}

TEST(File, WritingReplacesWholeAndLeavesNothingElse) {
  const TemporaryFolder folder;
  const auto path = folder.write("new/a.txt", "first");
  write_file(path, "second");
  EXPECT_EQ(read_file(path), "second");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path.parent_path()), {}), 1);
  EXPECT_THAT(error_of([&] { return read_file(folder.path() / "b"); }),
              HasSubstr("/b: cannot open"));
}

TEST(File, AnOutputIsCheckedWithoutBeingCreated) {
  const TemporaryFolder folder;
  const auto file = folder.write("a.txt", "kept");
  require_creatable(file);
  require_creatable("/dev/null");
  require_creatable(folder.path() / "new/b.txt");
  require_creatable(folder.path(), true);
  EXPECT_THAT(error_of([&] { require_creatable(file, true); }), HasSubstr("a.txt: cannot create"));
  EXPECT_THAT(error_of([&] { require_creatable(file / "b/c"); }), HasSubstr("c: cannot create"));
  EXPECT_EQ(read_file(file), "kept");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Parallel, NestedLoopsRunEveryTaskOnce) {
  std::vector<int> calls(400);
  parallel_for(20, 4, [&](size_t i, size_t) {
    parallel_for(20, 3, [&](size_t j, size_t) { ++calls[i * 20 + j]; });
  });
  EXPECT_THAT(calls, testing::Each(1));
}

TEST(Parallel, TheLowestFailingTaskIsReported) {
  const auto task = [](size_t i, size_t) {
    if (i >= 37) fail("task {}", i);
  };
  for (size_t threads = 1; threads < 9; ++threads) {
    EXPECT_EQ(error_of([&] { parallel_for(1000, threads, task); }), "task 37");
  }
}

TEST(Parallel, AnInterruptStopsAnEndlessLoop) {
  const InterruptScope scope([] { fail("stop"); });
  EXPECT_EQ(error_of([] { parallel_for(SIZE_MAX / 2, 2, [](size_t, size_t) {}); }), "stop");
}

TEST(Background, ATaskRunsBesideItsOwnerAndItsErrorStaysUntilForgotten) {
  Background background;
  std::latch both(2);
  background.start([&] {
    both.arrive_and_wait();
    fail("no room");
  });
  both.arrive_and_wait();
  EXPECT_THROW(background.wait(), InvalidInput);
  EXPECT_THROW(background.start([] {}), InvalidInput);
  background.forget();
  bool done = false;
  background.start([&] { done = true; });
  background.wait();
  EXPECT_TRUE(done);
}

#ifndef BORESIGHT_SANITIZED  // The sanitizers' own locks do not survive a threaded fork.
TEST(Parallel, AForkedChildStillHasThreads) {
  const auto meet = [] {
    std::latch both(2);
    parallel_for(2, 2, [&](size_t, size_t) { both.arrive_and_wait(); });
  };
  meet();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace boresight::detail
