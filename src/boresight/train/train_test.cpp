#include <barrier>
#include <cmath>
#include <thread>

#include "boresight/core/testing.h"
#include "boresight/train/meter.h"
#include "boresight/train/run.h"
#include "boresight/train/schedule.h"
#include "boresight/train/survey.h"

namespace boresight {
namespace {

using detail::error_of;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Event::Kind;

TEST(Meter, WeighsAllValuesAndSmoothsTheLastFew) {
  Meter meter(2);
  EXPECT_TRUE(std::isnan(meter.average()));
  meter.add(10, 2);
  meter.add(1, 1);
  meter.add(5, 3);
  EXPECT_EQ(meter.average(), 6);
  EXPECT_EQ(meter.smoothed(), 4);
  EXPECT_EQ(meter.median(), 3);
  for (const double value : {double{NAN}, 2.0, 2.0}) meter.add(value);
  EXPECT_EQ(meter.smoothed(), 2);
  EXPECT_THAT(error_of([&] { meter.add(1, -1); }), HasSubstr("weight"));
}

TEST(Schedule, FollowsItsFormulas) {
  EXPECT_DOUBLE_EQ(Schedule::step({2, 4}, 0.5).rate(3, 8), 4);
  EXPECT_DOUBLE_EQ(Schedule::inverse_sqrt().rate(60, 0.5, 0.1), 0.25);
  const Schedule cosine = Schedule::cosine(30, 0.2).with_warmup(10, 0.5);
  for (const auto& [step, rate] : {std::pair{0, 0.5}, {5, 0.75}, {10, 1}, {20, 0.6}, {99, 0.2}}) {
    EXPECT_DOUBLE_EQ(cosine.rate(step, 1), rate);
  }
}

struct CallingHook : Hook {
  explicit CallingHook(std::function<Due(const Event&)> function) : call(std::move(function)) {}
  Due on(const Event& event) override { return call(event); }
  std::function<Due(const Event&)> call;
};

std::shared_ptr<Hook> listener(const std::function<void(const Event&)>& function) {
  return std::make_shared<CallingHook>([function](const Event& event) {
    function(event);
    return Due();
  });
}

Scores score_of(std::optional<double> value, bool higher_is_better = true) {
  return {"test", {{"AP", value, higher_is_better}}};
}

class RunTest : public testing::Test {
 protected:
  std::unique_ptr<boresight::Run> open(RunOptions options = {},
                                       std::shared_ptr<Communicator> ranks = nullptr) {
    options.print = [this](std::string_view text) { printed += text; };
    return std::make_unique<boresight::Run>(folder.path(), std::move(options), std::move(ranks));
  }
  // Takes a step, evaluates, and saves. True if that was a new best.
  static bool score(boresight::Run& run, std::optional<double> value, bool higher = true) {
    run.step();
    const bool best = run.report(score_of(value, higher)).save;
    run.save({});
    return best;
  }

  detail::TemporaryFolder folder;
  std::string printed;
};

TEST_F(RunTest, HooksHearEachModeInTheStatedOrder) {
  const auto run = open({.epochs = 1});
  std::string heard;
  run->add_sink(listener([&](const Event&) { heard += ' '; }), "last");
  run->add_hook(listener([&](const Event& event) { heard += name_of(event.kind); }), 1);
  run->add_hook(listener([&](const Event& event) { heard += name_of(event.mode); }));
  run->add_hook(listener([&](const Event&) { heard += ':'; }));
  run->resume();
  run->begin_epoch(1);
  run->begin_step();
  run->step({{"loss", 1}});
  EXPECT_EQ(run->end_epoch(), (Due{true, true, true}));
  run->begin_evaluation(1, Mode::kTest);
  run->begin_step();
  run->step();
  run->report(score_of(0.5));
  run->finish();
  EXPECT_EQ(heard,
            "train:run_begin train:epoch_begin train:step_begin train:step_end train:log "
            "train:epoch_end test:run_begin test:epoch_begin test:step_begin test:step_end "
            "test:log test:log test:epoch_end test:run_end test:scores train:run_end ");
  EXPECT_FALSE(run->progress().best);
}

TEST_F(RunTest, IntervalsAndTheLastStepMakeThingsDue) {
  const auto run = open({.steps = 7, .evaluate = {.steps = 3}, .save = {.steps = 2}});
  run->resume();
  std::string dues;
  for (int step = 0; step < 7; ++step) {
    const Due due = run->step();
    dues += std::string(due.evaluate ? "e" : "") + (due.save ? "s" : "") + (due.stop ? "!" : ",");
  }
  EXPECT_EQ(dues, ",s,e,s,,es,es!");
}

TEST_F(RunTest, TheBestSurvivesAKillAndTiesKeepTheEarlier) {
  auto run = open();
  run->resume();
  EXPECT_TRUE(score(*run, 0.5));
  run = nullptr;
  run = open();
  ASSERT_TRUE(run->resume());
  EXPECT_FALSE(score(*run, 0.4));
  EXPECT_FALSE(score(*run, 0.5));
  run->finish();
  EXPECT_EQ(run->progress().best->value, 0.5);
  EXPECT_EQ(Checkpoint(folder.path() / "checkpoints/best").info().step, 1);
}

TEST_F(RunTest, UndefinedScoresAreNeverBestAndBlockNothing) {
  for (const bool higher : {true, false}) {
    const auto run = open({.best = "AP"});
    run->start();
    for (const double bad : {double{NAN}, double{INFINITY}, -double{INFINITY}, -1.0}) {
      run->step();
      EXPECT_FALSE(run->report(score_of(bad, higher)).save);
    }
    EXPECT_FALSE(run->report(score_of(std::nullopt, higher)).save);
    EXPECT_TRUE(run->report(score_of(0.2, higher)).save);
    run->step();
    EXPECT_EQ(run->report(score_of(0.1, higher)).save, !higher);
    EXPECT_THAT(error_of([&] { run->report({{"mask", score_of(1)}}); }), HasSubstr("mask/AP"));
  }
}

TEST_F(RunTest, AnEvaluationThatWasDueAtTheSaveIsDueAgain) {
  auto run = open();
  run->resume();
  run->step();
  run->end_epoch();
  run->save({});
  run->report(score_of(0.5));
  run = nullptr;
  run = open();
  run->resume();
  EXPECT_EQ(run->due(), (Due{.evaluate = true}));
  EXPECT_THAT(detail::read_file(folder.path() / "history.jsonl"), testing::Not(HasSubstr("eval/")));
  EXPECT_THAT(detail::read_file(folder.path() / "history.abandoned"),
              HasSubstr("\"eval/AP\": 0.5"));
}

TEST_F(RunTest, PatienceCountsAcrossAResumeAndSmallGains) {
  const RunOptions options{.patience = 2, .min_delta = 0.1};
  auto run = open(options);
  run->resume();
  score(*run, 0.5);
  EXPECT_TRUE(score(*run, 0.55));
  EXPECT_FALSE(run->due().stop);
  for (const bool stopped : {false, true}) {
    run = nullptr;
    run = open(options);
    run->resume();
    EXPECT_EQ(run->due().stop, stopped);
    score(*run, 0.58);
  }
  run->finish();
  EXPECT_THAT(detail::survey_runs(folder.path(), true)[0].checkpoints.back().labels,
              ElementsAre("latest", "final"));
}

TEST_F(RunTest, AFailingSinkWarnsOnceAndAFailingHookThrows) {
  const auto run = open({.log_every = 1});
  run->add_sink(listener([](const Event&) { throw std::runtime_error("no network"); }), "the web");
  run->resume();
  run->step({{"loss", 2}});
  EXPECT_THAT(printed, HasSubstr("loss 2"));
  EXPECT_THAT(printed, HasSubstr("the web failed, and training goes on: no network"));
  EXPECT_EQ(printed.find("no network"), printed.rfind("no network"));
  run->add_hook(listener([](const Event&) { throw Error("mine"); }));
  EXPECT_EQ(error_of([&] { run->step(); }), "mine");
}

TEST_F(RunTest, ABackgroundFailureIsThrown) {
  const auto run = open();
  run->resume();
  static_cast<void>(folder.write("checkpoints/.writing", "a file where the folder goes"));
  run->save({});
  EXPECT_THAT(error_of([&] { run->finish(); }), HasSubstr(".writing: cannot create"));
  EXPECT_THAT(printed, HasSubstr("failed after step 0"));
}

// Ranks as threads.
struct Meeting {
  explicit Meeting(int size) : barrier(size), messages(size) {}
  std::barrier<> barrier;
  std::vector<std::string> messages;
};

class ThreadRank : public Communicator {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(meeting_.messages.size()); }
  std::vector<std::string> all_gather(std::string_view bytes) override {
    meeting_.messages[rank_] = bytes;
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_.messages;
    meeting_.barrier.arrive_and_wait();
    return all;
  }

 private:
  Meeting& meeting_;
  int rank_;
};

class Ranks : public RunTest {
 protected:
  void on_three(const RunOptions& options, const std::function<void(boresight::Run&, int)>& work) {
    Meeting meeting(3);
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < 3; ++rank) {
      threads.emplace_back([&, rank] {
        const auto run = open(options, std::make_shared<ThreadRank>(meeting, rank));
        run->resume();
        work(*run, rank);
      });
    }
  }
};

TEST_F(Ranks, MeansAreWeightedOverAllRanksAndSurviveAResume) {
  on_three({.log_every = 2}, [](boresight::Run& run, int rank) {
    run.step({{"loss", rank * 6.0}}, rank);
    run.save({}, std::to_string(rank));
    run.finish();
  });
  printed.clear();
  on_three({.log_every = 2}, [](boresight::Run& run, int rank) {
    EXPECT_EQ(run.rank_state(), std::to_string(rank));
    run.step({{"loss", 2}, {"lr", 0.5}});
  });
  EXPECT_THAT(printed, HasSubstr("step 2  lr 0.5  loss 6  batch"));
}

TEST_F(Ranks, OneRanksInterruptStopsAllAtOneStep) {
  std::vector<int64_t> steps(3);
  on_three({.log_every = 10}, [&](boresight::Run& run, int rank) {
    while (!run.step().stop) {
      if (rank == 2 && run.progress().step == 13) run.interrupt();
    }
    EXPECT_TRUE(run.due().save && run.interrupted());
    steps[rank] = run.progress().step;
  });
  EXPECT_THAT(steps, Each(steps[0]));
  EXPECT_LE(steps[0], 20);
}

TEST_F(Ranks, UnequalEvaluationsEndTogetherAndShareOneRanksScores) {
  on_three({}, [](boresight::Run& run, int rank) {
    run.begin_evaluation(90);
    for (int step = 0; step < rank * 30; ++step) run.step({{"loss", rank * 3.0}});
    ASSERT_TRUE(run.end_evaluation());
    EXPECT_TRUE(run.report(rank == 1 ? score_of(0.25) : Scores()).save);
    EXPECT_EQ(run.score(), 0.25);
  });
  EXPECT_THAT(printed, HasSubstr("AP 0.25  loss 5  90 samples"));
}

TEST_F(Ranks, SharesAreMergedAndARepeatedSampleCountsOnce) {
  on_three({}, [](boresight::Run& run, int rank) {
    run.report_shares(
        {MetricShare{.name = "hd95", .values = {6, rank * 3.0}, .sample_ids = {2, rank}},
         MetricShare{.name = "dice", .values = {rank * 0.3}, .weights = {rank * 1.0}}});
    EXPECT_EQ(run.score(), 3);
  });
  EXPECT_THAT(printed, HasSubstr("hd95 3  dice 0.5  best hd95 3.0000 at step 0 (lower is better)"));
}

TEST_F(Ranks, DifferentCallsAreAnErrorOnEveryRank) {
  on_three({}, [](boresight::Run& run, int rank) {
    EXPECT_THAT(error_of([&] { rank == 1 ? run.save({}) : run.end_epoch(); }),
                HasSubstr("rank 1 is at \"save\""));
  });
}

}  // namespace
}  // namespace boresight
