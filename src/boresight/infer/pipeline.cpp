#include "boresight/infer/pipeline.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <utility>

#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/infer/combine.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

using InputBuffer = std::shared_ptr<std::vector<float>>;

// An image on its way through.
struct Job {
  size_t index = 0;
  Image storage;
  std::optional<ImageView> pixels;
  Plan plan;
  std::vector<Table> found;  // For each view.
  size_t batched = 0;        // Views.
  size_t decoded = 0;
  std::atomic<size_t> classes = 0;
  Table result;
  bool finished = false;
};

struct Batch {
  std::vector<std::pair<Job*, size_t>> views;
  Tensor input;
  std::vector<Tensor> outputs;
};

// In each step the calling thread runs the network on one batch. Meanwhile any thread reads the
// next images, fills the next batch, decodes the last one, and finishes the images before that.
class Stream {
 public:
  Stream(const Pipeline& pipeline, std::vector<InputBuffer>& buffers, const Feed& feed)
      : pipeline_(pipeline),
        config_(feed.validating && pipeline.config.validation ? *pipeline.config.validation
                                                              : pipeline.config),
        buffers_(buffers),
        feed_(feed) {}

  double run() {
    while (next_image_ < feed_.count || !jobs_.empty()) {
      tasks_.clear();
      plan_finishing();
      plan_decoding();
      plan_filling();
      plan_loading();
      step();
      for (const auto& [job, view] : decoding_.views) ++job->decoded;
      decoding_ = std::exchange(running_, std::exchange(filling_, {}));
      deliver();
    }
    return network_seconds_;
  }

 private:
  // Errors of ours name the image. Those of `feed_` do so themselves.
  void naming(const Job& job, const auto& work) const {
    try {
      work();
    } catch (const InvalidInput& error) {
      fail("{}: {}", feed_.name(job.index), error.what());
    }
  }

  [[nodiscard]] bool is_sequential(size_t index) const {
    return feed_.is_sequential && feed_.is_sequential(index);
  }

  // The work on sequential images joins one task, whose place `chain` remembers.
  void add_task(const Job& job, std::optional<size_t>& chain, std::function<void()> work) {
    if (chain && is_sequential(job.index)) {
      tasks_[*chain] = [earlier = std::move(tasks_[*chain]), work = std::move(work)] {
        earlier();
        work();
      };
      return;
    }
    if (is_sequential(job.index)) chain = tasks_.size();
    tasks_.push_back(std::move(work));
  }

  void plan_finishing() {
    std::optional<size_t> chain;
    for (Job& job : jobs_) {
      if (job.decoded < job.plan.views.size()) break;
      job.finished = true;
      if (!job.pixels) continue;
      add_task(job, chain, [this, &job] {
        naming(job, [&] { job.result = combine_views(config_, job.plan, std::move(job.found)); });
        if (feed_.inspect) feed_.inspect(job.index, job.storage, job.result);
      });
    }
  }

  void plan_decoding() {
    for (size_t item = 0; item < decoding_.views.size(); ++item) {
      tasks_.emplace_back([this, item] {
        Job& job = *decoding_.views[item].first;
        const size_t number = decoding_.views[item].second;
        const View& view = job.plan.views[number];
        naming(job, [&] {
          const size_t batch = decoding_.input.shape[0];
          const Candidates found =
              config_.head->decode({decoding_.outputs, batch, item, view.input});
          job.classes = found.classes;
          job.found[number] = select_detections(config_, view, job.plan.image, found);
        });
      });
    }
  }

  [[nodiscard]] size_t waiting_views() const {
    size_t count = 0;
    for (const Job& job : jobs_) count += job.plan.views.size() - job.batched;
    return count;
  }

  // One that nobody holds: neither a batch nor a backend that kept its input.
  InputBuffer free_buffer() {
    constexpr size_t kMostKept = 3;
    for (const InputBuffer& buffer : buffers_) {
      if (buffer.use_count() == 1) return buffer;
    }
    if (buffers_.size() == kMostKept) buffers_.erase(buffers_.begin());
    return buffers_.emplace_back(std::make_shared<std::vector<float>>());
  }

  void plan_filling() {
    const InputConfig& input = config_.input;
    const size_t waiting = waiting_views();
    if (waiting == 0 || (waiting < input.batch && next_image_ < feed_.count)) return;
    ImageSize size;
    for (Job& job : jobs_) {
      for (; job.batched < job.plan.views.size() && filling_.views.size() < input.batch;
           ++job.batched) {
        if (filling_.views.empty()) size = job.plan.views[job.batched].input;
        if (job.plan.views[job.batched].input != size) break;
        filling_.views.emplace_back(&job, job.batched);
      }
      if (job.batched < job.plan.views.size()) break;
    }
    const size_t used = filling_.views.size();
    const size_t count = input.batch_is_free ? used : input.batch;
    const size_t each = 3 * size.area();
    const InputBuffer buffer = free_buffer();
    buffer->resize(std::max(buffer->size(), count * each));
    std::fill_n(buffer->data() + used * each, (count - used) * each, 0.0F);
    filling_.input = {"",
                      {static_cast<int64_t>(count), 3, size.height, size.width},
                      {buffer->data(), count * each},
                      buffer};
    for (size_t item = 0; item < used; ++item) {
      tasks_.emplace_back([this, item, out = buffer->data() + item * each] {
        const auto [job, view] = filling_.views[item];
        fill_input(config_.input, *job->pixels, job->plan.views[view], out);
      });
    }
  }

  // Enough for the next batch and for every idle thread, but few images if each has many views.
  void plan_loading() {
    const size_t batch = config_.input.batch;
    if (waiting_views() >= batch || next_image_ == feed_.count) return;
    // One thread can overlap nothing, and without working ahead its data stays in the cache.
    if (pipeline_.threads == 1 && !(filling_.views.empty() && running_.views.empty())) return;
    size_t count = 1;
    if (!jobs_.empty()) {
      const size_t each = std::max<size_t>(jobs_.back().plan.views.size(), 1);
      const size_t idle = is_sequential(next_image_) ? 1 : pipeline_.threads - 1;
      count = (std::max(batch, idle) + each - 1) / each;
    }
    std::optional<size_t> chain;
    for (; count > 0 && next_image_ < feed_.count; --count) {
      Job& job = jobs_.emplace_back();
      job.index = next_image_++;
      if (!spare_images_.empty()) {
        job.storage = std::move(spare_images_.back());
        spare_images_.pop_back();
      }
      add_task(job, chain, [this, &job] {
        job.pixels = feed_.load(job.index, job.storage);
        if (job.pixels) naming(job, [&] { job.plan = make_plan(config_, job.pixels->size); });
        job.found.resize(job.plan.views.size());
      });
    }
  }

  void run_network() {
    std::vector<View> views;
    for (const auto& [job, view] : running_.views) views.push_back(job->plan.views[view]);
    const std::vector<Tensor> inputs = pipeline_.inputs.make(running_.input, views);
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Tensor> outputs = pipeline_.backend->run_inputs(inputs);
    network_seconds_ +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    running_.outputs = as_floats(outputs);
  }

  void step() {
    bool network_is_due = !running_.views.empty();
    std::atomic<size_t> next = 0;
    std::vector<std::exception_ptr> errors(tasks_.size());
    const size_t threads = std::min(pipeline_.threads, tasks_.size() + (network_is_due ? 1 : 0));
    parallel_for(threads, threads, [&](size_t /*index*/, size_t worker) {
      if (worker == 0 && std::exchange(network_is_due, false)) run_network();
      for (size_t task = next++; task < tasks_.size(); task = next++) {
        try {
          tasks_[task]();
        } catch (...) {
          errors[task] = std::current_exception();
        }
      }
    });
    for (const std::exception_ptr& error : errors) {
      if (error) std::rethrow_exception(error);
    }
    if (network_is_due) run_network();  // The other threads were done before this one began.
  }

  void deliver() {
    for (; !jobs_.empty() && jobs_.front().finished; jobs_.pop_front()) {
      Job& job = jobs_.front();
      feed_.deliver(job.index, std::move(job.result), job.classes);
      spare_images_.push_back(std::move(job.storage));
    }
  }

  const Pipeline& pipeline_;
  const DetectorConfig& config_;
  std::vector<InputBuffer>& buffers_;
  const Feed& feed_;
  size_t next_image_ = 0;
  std::deque<Job> jobs_;
  std::vector<Image> spare_images_;
  Batch filling_;
  Batch running_;
  Batch decoding_;
  std::vector<std::function<void()>> tasks_;
  double network_seconds_ = 0;
};

}  // namespace

Pipeline::Pipeline(std::shared_ptr<Backend> runner, DetectorConfig checked, int thread_limit)
    : backend(std::move(runner)),
      config(std::move(checked)),
      inputs(backend->declared_inputs(), config.head.get(), config.preset),
      threads(thread_count(thread_limit)) {}

double Pipeline::run(const Feed& feed) {
  std::unique_lock lock(turn_, std::defer_lock);
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50)))
    check_interrupt();
  return Stream(*this, buffers_, feed).run();
}

std::vector<std::vector<Detection>> Pipeline::boxes_in(Feed feed) {
  std::vector<std::vector<Detection>> all(feed.count);
  feed.deliver = [&](size_t index, const Table& found, size_t /*classes*/) {
    all[index] = boxes_of(found);
  };
  run(feed);
  return all;
}

}  // namespace boresight::detail
