// The share of a COCO evaluation that no number of threads can speed up.
//
// Usage: serial_share GT DT IOU_TYPE. The engine is given 16 threads, but the linker sends each of
// its parallel loops here, where one thread runs and times the tasks.
#include <chrono>
#include <iostream>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/eval/evaluator.h"
#include "boresight/io/json_file.h"

namespace {

using boresight::detail::JsonFile;
using boresight::detail::JsonScanner;
using boresight::detail::RecordBatch;
using boresight::detail::RecordList;
using Task = std::function<void(size_t, size_t)>;

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double in_loops = 0;   // Of the outermost loops that have tasks for several threads.
double in_order = 0;   // Inside those, of the steps that must follow the file's order.
double avoidable = 0;  // In the current task: its own loops, but for their longest tasks.
int depth = 0;

class TimedBatch : public RecordBatch {
 public:
  explicit TimedBatch(std::unique_ptr<RecordBatch> batch) : batch_(std::move(batch)) {}

  void commit(double share) override {
    const double seconds = seconds_of([&] { batch_->commit(share); });
    in_order += depth > 0 ? seconds : 0;
  }
  void read(JsonScanner& json) override { batch_->read(json); }
  size_t read_alike(std::string_view& text, const char* limit) override {
    return batch_->read_alike(text, limit);
  }
  void learn(const char* record, const char* next) override { batch_->learn(record, next); }
  void seal() override { batch_->seal(); }
  void use() override { batch_->use(); }
  void clear() override { batch_->clear(); }
  void finish() override { batch_->finish(); }

 private:
  std::unique_ptr<RecordBatch> batch_;
};

}  // namespace

// These names are the linker's, from --wrap in CMakeLists.txt.
void timed_loop(size_t count, size_t threads, const Task& task) asm("__wrap_" PARALLEL_FOR);
void timed_records(JsonFile& file, const RecordList& list) asm("__wrap_" RECORDS);
void real_records(JsonFile& file, const RecordList& list) asm("__real_" RECORDS);

void timed_loop(size_t count, size_t threads, const Task& task) {
  if (threads < 2 || count < 2) {
    for (size_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  const double before = avoidable;
  double longest = 0;
  ++depth;
  const double all = seconds_of([&] {
    for (size_t i = 0; i < count; ++i) {
      avoidable = 0;
      const double seconds = seconds_of([&] { task(i, 0); });
      longest = std::max(longest, seconds - avoidable);
    }
  });
  in_loops += --depth == 0 ? all : 0;
  avoidable = before + all - longest;
}

void timed_records(JsonFile& file, const RecordList& list) {
  RecordList timed = list;
  timed.make_batch = [&] { return std::make_unique<TimedBatch>(list.make_batch()); };
  real_records(file, timed);
}

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  boresight::defer_curves();
  const double total =
      seconds_of([&] { (void)boresight::evaluate(argv[1], argv[2], {{"iou_type", argv[3]}}, 16); });
  std::cout << boresight::detail::str(
      R"({{"seconds": {}, "outside": {}, "in_order": {}, "longest": {}}})", total, total - in_loops,
      in_order, in_loops - avoidable);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
