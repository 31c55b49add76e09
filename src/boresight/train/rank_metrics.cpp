#include "boresight/train/rank_metrics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"
#include "boresight/train/direction.h"

namespace boresight::detail {
namespace {

size_t columns_of(const MetricShare& share) { return std::max<size_t>(share.classes.size(), 1); }

bool nearly_equal(double a, double b, double tolerance) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= tolerance * std::max(std::abs(a), std::abs(b));
}

void write_share(const MetricShare& share, ByteWriter& out) {
  const bool weighted = !share.weights.empty();
  const size_t expected =
      weighted ? share.weights.size() : share.sample_ids.size() * columns_of(share);
  if (share.values.size() != expected || expected % columns_of(share) != 0 ||
      (weighted && !share.sample_ids.empty())) {
    fail("{} has {}, {} and {}; give either a weight for each value or an id for each sample",
         quote(share.name), counted(share.values.size(), "value"),
         counted(share.weights.size(), "weight"), counted(share.sample_ids.size(), "sample id"));
  }
  for (const double weight : share.weights) {
    if (!std::isfinite(weight) || weight < 0) {
      fail("{} has the weight {}; give a finite number from 0 up", quote(share.name), weight);
    }
  }
  out.text(share.name);
  out.number<uint64_t>(share.classes.size());
  for (const std::string& name : share.classes) out.text(name);
  out.numbers<double>(share.values);
  out.numbers<double>(share.weights);
  out.number<uint64_t>(share.sample_ids.size());
  for (const Id& id : share.sample_ids) out.id(id);
}

MetricShare read_share(ByteReader& in) {
  MetricShare share{std::string(in.text())};
  for (size_t left = in.count(); left > 0; --left) share.classes.emplace_back(in.text());
  share.values = in.numbers<double>();
  share.weights = in.numbers<double>();
  for (size_t left = in.count(); left > 0; --left) share.sample_ids.push_back(in.id());
  return share;
}

void append_share(MetricShare& whole, const MetricShare& share, size_t rank) {
  if (share.values.empty()) return;
  if (whole.values.empty()) {
    whole = share;
    return;
  }
  if (whole.classes != share.classes || whole.weights.empty() != share.weights.empty()) {
    fail("rank {} gives {} with other classes, or in another form, than an earlier rank", rank,
         quote(share.name));
  }
  whole.values.insert(whole.values.end(), share.values.begin(), share.values.end());
  whole.weights.insert(whole.weights.end(), share.weights.begin(), share.weights.end());
  whole.sample_ids.insert(whole.sample_ids.end(), share.sample_ids.begin(), share.sample_ids.end());
}

// Weights that count each sample once. The rows are put in order of id, so that the sums do not
// depend on how the samples were shared out.
MetricShare weigh_samples(const MetricShare& share, std::vector<std::string>& warnings) {
  const std::vector<Id>& ids = share.sample_ids;
  const size_t columns = columns_of(share);
  std::vector<size_t> rows(ids.size());
  std::iota(rows.begin(), rows.end(), size_t{0});
  std::ranges::stable_sort(rows, [&](size_t a, size_t b) { return ids[a] < ids[b]; });
  MetricShare weighted{share.name, share.classes};
  const Id* conflict = nullptr;
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool repeated = i > 0 && ids[rows[i]] == ids[rows[i - 1]];
    for (size_t column = 0; column < columns; ++column) {
      const double value = share.values[rows[i] * columns + column];
      if (!repeated) {
        weighted.values.push_back(value);
        weighted.weights.push_back(std::isnan(value) ? 0 : 1);
      } else if (!nearly_equal(value, share.values[rows[i - 1] * columns + column], 1e-3)) {
        conflict = &ids[rows[i]];
      }
    }
  }
  if (conflict != nullptr) {
    warnings.push_back(
        str("{} has different values for the sample {}, and only the first counts. Give each "
            "sample an id of its own, the same on every rank",
            quote(share.name), show(*conflict)));
  }
  // For one class of several, NaN is the usual way to say that the sample does not have it.
  if (const auto undefined = std::ranges::count(weighted.weights, 0.0);
      undefined > 0 && share.classes.empty()) {
    warnings.push_back(str("{} is NaN for {} of {}, which are left out of its mean",
                           quote(share.name), undefined,
                           counted(weighted.weights.size(), "sample")));
  }
  return weighted;
}

Scores mean_of(const MetricShare& weighted) {
  const size_t columns = columns_of(weighted);
  std::vector<double> means(columns);
  std::vector<double> weights(columns);
  for (size_t i = 0; i < weighted.values.size(); ++i) {
    if (weighted.weights[i] == 0) continue;
    means[i % columns] += weighted.values[i] * weighted.weights[i];
    weights[i % columns] += weighted.weights[i];
  }
  for (size_t i = 0; i < columns; ++i) means[i] = weights[i] > 0 ? means[i] / weights[i] : NAN;
  return plain_scores(weighted.name, weighted.classes, means);
}

}  // namespace

std::string pack_results(const std::vector<EvaluationResult>& results) {
  ByteWriter out;
  for (const EvaluationResult& result : results) {
    if (const auto* share = std::get_if<MetricShare>(&result)) {
      out.number<uint8_t>(1);
      write_share(*share, out);
      continue;
    }
    const auto& [name, scores] = std::get<NamedScores>(result);
    for (const Metric& metric : scores.metrics) {
      out.number<uint8_t>(0);
      out.text(name.empty() ? metric.name : name + "/" + metric.name);
      out.number<double>(metric.value.value_or(NAN));
      out.number<uint8_t>(metric.higher_is_better);
      out.number<uint8_t>(scores.protocol.empty());
    }
  }
  return out.bytes;
}

MergedMetrics merge_results(const std::vector<std::string>& messages) {
  struct Entry {
    std::variant<ReportedMetric, MetricShare> result;
    size_t rank = 0;
  };
  std::vector<Entry> entries;
  std::map<std::string, size_t> places;
  const auto entry_for = [&](const auto& blank, size_t rank) -> Entry& {
    const auto [place, is_new] = places.try_emplace(blank.name, entries.size());
    if (is_new) entries.push_back({blank, rank});
    Entry& entry = entries[place->second];
    if (!std::holds_alternative<std::decay_t<decltype(blank)>>(entry.result)) {
      fail("{} is a plain number on one of the ranks {} and {}, and is to be merged on the other",
           quote(blank.name), entry.rank, rank);
    }
    return entry;
  };

  MergedMetrics merged;
  for (size_t rank = 0; rank < messages.size(); ++rank) {
    for (ByteReader in(messages[rank], "a rank's message"); !in.done();) {
      if (in.number<uint8_t>() != 0) {
        const MetricShare share = read_share(in);
        append_share(std::get<MetricShare>(entry_for(MetricShare{share.name}, rank).result), share,
                     rank);
        continue;
      }
      const ReportedMetric metric{std::string(in.text()), in.number<double>(),
                                  in.number<uint8_t>() != 0, in.number<uint8_t>() != 0};
      const Entry& entry = entry_for(metric, rank);
      const double first = std::get<ReportedMetric>(entry.result).value;
      if (!merged.warnings.empty() || nearly_equal(first, metric.value, 1e-6)) continue;
      merged.warnings.push_back(
          str("{} is {:.6g} on rank {} but {:.6g} on rank {}, and only the first counts. If each "
              "rank evaluates its own share, report a Mean or PerSample, or merge the evaluators",
              quote(metric.name), first, entry.rank, metric.value, rank));
    }
  }
  for (const Entry& entry : entries) {
    const auto* share = std::get_if<MetricShare>(&entry.result);
    if (share == nullptr) {
      merged.metrics.push_back(std::get<ReportedMetric>(entry.result));
      continue;
    }
    Scores scores =
        mean_of(share->weights.empty() ? weigh_samples(*share, merged.warnings) : *share);
    for (const Metric& metric : scores.metrics) {
      merged.metrics.push_back({metric.name, *metric.value, metric.higher_is_better, true});
    }
    merged.from_shares.push_back({"", std::move(scores)});
  }
  return merged;
}

Scores plain_scores(const std::string& name, const std::vector<std::string>& classes,
                    const std::vector<double>& values) {
  Scores scores;
  scores.metrics.push_back(plain_metric(name, values.at(0)));
  double sum = 0;
  int defined = 0;
  for (size_t i = 0; i < classes.size(); ++i) {
    scores.metrics.push_back(plain_metric(name + "/" + classes[i], values.at(i)));
    if (std::isnan(values[i])) continue;
    sum += values[i];
    ++defined;
  }
  if (!classes.empty()) scores.metrics[0].value = defined > 0 ? sum / defined : NAN;
  return scores;
}

}  // namespace boresight::detail

namespace boresight {

Metric plain_metric(const std::string& name, double value) {
  return {name, value, detail::direction_of_name(name).higher_is_better};
}

}  // namespace boresight
