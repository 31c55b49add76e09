#include "boresight/train/bests.h"

#include <algorithm>
#include <cmath>

#include "boresight/checkpoint/manifest.h"
#include "boresight/core/text.h"
#include "boresight/train/direction.h"

namespace boresight::detail {
namespace {

// A metric to follow, in one direction.
struct BestRule {
  std::string name;
  bool higher_is_better = true;
  bool guessed = false;
  std::optional<double> score;
};

const char* extreme_of(bool higher_is_better) { return higher_is_better ? "highest" : "lowest"; }

bool is_same_rule(const auto& a, const auto& b) {
  return a.name == b.name && a.higher_is_better == b.higher_is_better;
}

const ReportedMetric* find_metric(const std::vector<ReportedMetric>& metrics,
                                  const std::string& name) {
  const auto found = std::ranges::find(metrics, name, &ReportedMetric::name);
  return found == metrics.end() ? nullptr : &*found;
}

BestRule rule_for(const BestMetric& wanted, const std::vector<ReportedMetric>& metrics) {
  const ReportedMetric* const metric =
      wanted.name.empty() ? metrics.data() : find_metric(metrics, wanted.name);
  if (metric == nullptr) {
    std::vector<std::string> names;
    for (const ReportedMetric& one : metrics) names.push_back(printable(one.name));
    fail("there is no metric {}; this evaluation gives {}", quote(wanted.name), joined(names));
  }
  BestRule rule{metric->name, wanted.higher_is_better.value_or(metric->higher_is_better)};
  if (!wanted.higher_is_better && metric->plain) {
    // Where the name is no guide, a direction other than our guess was set on purpose.
    const Direction usual = direction_of_name(metric->name);
    rule.guessed = usual.guessed == (usual.higher_is_better == metric->higher_is_better);
  }
  // COCO's tools give -1 for "undefined".
  if (std::isfinite(metric->value) && metric->value != -1) rule.score = metric->value;
  return rule;
}

double gain_over(double old, const BestRule& rule) {
  return rule.higher_is_better ? *rule.score - old : old - *rule.score;
}

BestScore* find_best(Progress& progress, const BestRule& rule) {
  const auto found = std::ranges::find_if(
      progress.bests, [&](const BestScore& best) { return is_same_rule(best, rule); });
  return found == progress.bests.end() ? nullptr : &*found;
}

// True if this step is the rule's new best.
bool follow(const BestRule& rule, Progress& progress) {
  // After a change of direction, the old best is the one earlier score that has a checkpoint.
  const BestScore* const opposite = find_best(progress, {rule.name, !rule.higher_is_better});
  if (opposite != nullptr && find_best(progress, rule) == nullptr) {
    BestScore start = *opposite;
    start.higher_is_better = rule.higher_is_better;
    progress.bests.push_back(std::move(start));
  }
  BestScore* best = find_best(progress, rule);
  if (!rule.score || (best != nullptr && gain_over(best->value, rule) <= 0)) return false;
  if (best == nullptr) best = &progress.bests.emplace_back();
  *best = {rule.name, *rule.score, progress.step, progress.epoch, rule.higher_is_better};
  return true;
}

// Older runs saved one best, without its direction.
void recover_direction(const std::vector<ReportedMetric>& metrics, Progress& progress) {
  if (!progress.best || !progress.bests.empty()) return;
  const ReportedMetric* const metric = find_metric(metrics, progress.best->name);
  progress.best->higher_is_better = metric != nullptr && !metric->plain
                                        ? metric->higher_is_better
                                        : was_higher_better(progress.best->name);
  progress.bests.push_back(*progress.best);
}

}  // namespace

Judgement judge_metrics(const std::vector<ReportedMetric>& metrics, const RunOptions& options,
                        RunState& state) {
  std::vector<BestRule> rules = {rule_for({options.best, options.higher_is_better}, metrics)};
  for (const BestMetric& wanted : options.more_bests) rules.push_back(rule_for(wanted, metrics));
  const BestRule& first = rules[0];
  Progress& progress = state.progress;
  Judgement result{first.score};

  recover_direction(metrics, progress);
  if (const auto& old = progress.best; old && !is_same_rule(*old, first)) {
    result.warnings.push_back(str(
        "the best was the {} {}, and from now on is the {} {}. The former best, {:.4g} at step {}, "
        "is kept as {}",
        extreme_of(old->higher_is_better), quote(old->name), extreme_of(first.higher_is_better),
        quote(first.name), old->value, old->step, quote(label_of(*old))));
    result.save = true;
    state.last_gain.reset();
    state.evaluations_without_gain = 0;
  }
  for (const BestRule& rule : rules) {
    if (!rule.score) {
      result.warnings.push_back(str("{} is {} at step {}, which cannot be the best",
                                    quote(rule.name), find_metric(metrics, rule.name)->value,
                                    progress.step));
    }
    result.save |= follow(rule, progress);
    if (!rule.guessed) continue;
    result.save |= follow({rule.name, !rule.higher_is_better, true, rule.score}, progress);
    result.warnings.push_back(str(
        "the {} {} is taken for the best, which is a guess, so the {} is kept too. Set "
        "`higher_is_better` to settle it",
        extreme_of(rule.higher_is_better), quote(rule.name), extreme_of(!rule.higher_is_better)));
  }
  const BestScore* const best = find_best(progress, first);
  progress.best = best != nullptr ? std::optional(*best) : std::nullopt;

  if (first.score && (!state.last_gain || gain_over(*state.last_gain, first) > options.min_delta)) {
    state.last_gain = first.score;
    state.evaluations_without_gain = 0;
  } else {
    ++state.evaluations_without_gain;
  }
  return result;
}

std::string label_of(const BestScore& best) {
  return as_label(str("{}-{}", extreme_of(best.higher_is_better), best.name));
}

std::map<std::string, int64_t> labels_of(const Progress& progress) {
  std::map<std::string, int64_t> labels;
  if (progress.best) labels["best"] = progress.best->step;
  if (progress.best && progress.bests.size() == 1) return labels;
  for (const BestScore& best : progress.bests) {
    std::string label = label_of(best);
    while (labels.contains(label) || !is_label(label)) label += '_';
    labels[label] = best.step;
  }
  return labels;
}

std::vector<std::string> forget_lost_bests(const std::vector<int64_t>& steps, Progress& progress) {
  std::vector<std::string> warnings;
  const auto is_lost = [&](const BestScore& best) {
    if (std::ranges::count(steps, best.step) > 0) return false;
    warnings.push_back(
        str("the checkpoint of step {}, where {} was {:.4g}, is gone, so that best "
            "is chosen anew from here on",
            best.step, quote(best.name), best.value));
    return true;
  };
  if (progress.best && is_lost(*progress.best)) progress.best.reset();
  std::erase_if(progress.bests, is_lost);
  return warnings;
}

std::string describe_bests(const Progress& progress) {
  const auto describe = [](const char* role, const BestScore& best) {
    return str("  {} {} {:.4f} at step {}", role, printable(best.name), best.value, best.step);
  };
  const auto& first = progress.best;
  std::string text = first ? describe("best", *first) : "";
  if (first && !progress.bests.empty()) {
    text += first->higher_is_better ? " (higher is better)" : " (lower is better)";
  }
  for (const BestScore& best : progress.bests) {
    if (!first || !is_same_rule(best, *first)) {
      text += describe(extreme_of(best.higher_is_better), best);
    }
  }
  return text;
}

}  // namespace boresight::detail
