// Progress for people: plain lines, and on a terminal a bar that is redrawn in place.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "boresight/core/text.h"
#include "boresight/train/bests.h"
#include "boresight/train/sinks/sinks.h"

namespace boresight::detail {
namespace {

std::string out_of(int64_t count, int64_t total) {
  return total > 0 ? str("{}/{}", count, total) : std::to_string(count);
}

std::string clock_time(double seconds) {
  const auto whole =
      static_cast<int64_t>(std::isfinite(seconds) ? std::clamp(seconds, 0.0, 1e12) : 0);
  return str("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string describe_value(const Scalar& scalar) {
  const auto& [name, value] = scalar;
  if (name == "batch_time") return str("batch {:.3f} s", value);
  if (name == "data_time") return str("data {:.3f} s", value);
  if (name == "images_per_second") return str("{:.1f} images/s", value);
  if (name == "eta") return "ETA " + clock_time(value);
  if (name == "samples") return str("{:.0f} samples", value);
  if (name == "fps") return str("{:.1f} FPS", value);
  return str("{} {:.4g}", printable(name), value);
}

class ConsoleLog : public Log {
 public:
  explicit ConsoleLog(const RunOptions& options)
      : verbose_(options.console),
        terminal_(options.terminal.value_or(!options.print && isatty(STDERR_FILENO) != 0)),
        print_(options.print) {
    if (print_) return;
    print_ = [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); };
  }

  Due on(const Event& event) override {
    using Kind = Event::Kind;
    const Progress& progress = event.progress;
    if (event.kind == Kind::kWarning) line("warning: " + shown_lines(event.text));
    if (!verbose_) return {};
    if (event.kind == Kind::kScores) {
      show_scores(event);
    } else if (event.mode != Mode::kTrain) {
      if (event.kind == Kind::kRunBegin) last_shown_ = wall_seconds();
      if (event.kind == Kind::kLog) show_bar(event);
    } else if (event.kind == Kind::kLog) {
      show_training(event);
    } else if (event.kind == Kind::kRunBegin && progress.step > 0) {
      line(str("resuming after step {}{}", progress.step, describe_bests(progress)));
    } else if (event.kind == Kind::kRunEnd) {
      line(str("{} after step {}{}", event.text, progress.step, describe_bests(progress)));
    }
    return {};
  }

 private:
  static std::string shown_lines(std::string_view text) {
    std::string shown;
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
      shown += printable(text.substr(0, end)) + "\n";
      text.remove_prefix(end + 1);
    }
    return shown + printable(text);
  }

  void line(const std::string& text) {
    print_((std::exchange(bar_shown_, false) ? "\r\x1b[K" : "") + text + "\n");
  }

  void show_training(const Event& event) {
    const Progress& progress = event.progress;
    std::string text = str("epoch {}  step {}", out_of(progress.epoch + 1, progress.total_epochs),
                           out_of(progress.step, progress.total_steps));
    std::vector<Scalar> values = event.values;
    std::ranges::stable_partition(values,
                                  [](const Scalar& one) { return is_learning_rate(one.name); });
    for (const Scalar& scalar : values) text += "  " + describe_value(scalar);
    line(text);
  }

  void show_bar(const Event& event) {
    constexpr int kWidth = 20;
    const auto done = static_cast<int64_t>(*event.value("samples"));
    const auto total = static_cast<int64_t>(*event.value("total"));
    const std::string figures =
        str("{} samples  {:.1f} FPS", out_of(done, total), *event.value("fps"));
    if (terminal_) {
      const size_t filled = total > 0 ? std::min<int64_t>(kWidth, kWidth * done / total) : 0;
      print_(str("\r{} [{}{}] {}\x1b[K", name_of(event.mode), std::string(filled, '#'),
                 std::string(kWidth - filled, '.'), figures));
      bar_shown_ = true;
    } else if (wall_seconds() - last_shown_ >= 10) {
      line(str("{}  {}", name_of(event.mode), figures));
      last_shown_ = wall_seconds();
    }
  }

  void show_scores(const Event& event) {
    std::string text = str("{}  epoch {}  step {}", name_of(event.mode), event.progress.epoch,
                           event.progress.step);
    for (const Scalar& scalar : event.values) {
      // The classes of "dice/liver" are in the other logs; here their mean, "dice", is enough.
      const size_t slash = scalar.name.rfind('/');
      if (slash != std::string::npos && event.value(scalar.name.substr(0, slash))) continue;
      if (!std::isnan(scalar.value)) text += "  " + describe_value(scalar);
    }
    line(text + describe_bests(event.progress));
  }

  bool verbose_;
  bool terminal_;
  std::function<void(std::string_view)> print_;
  bool bar_shown_ = false;
  double last_shown_ = 0;
};

}  // namespace

std::shared_ptr<Log> make_console(const RunOptions& options) {
  return std::make_shared<ConsoleLog>(options);
}

}  // namespace boresight::detail
