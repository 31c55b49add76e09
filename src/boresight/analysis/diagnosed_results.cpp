#include "boresight/analysis/diagnosed_results.h"

#include "boresight/analysis/match_rows.h"
#include "boresight/io/archive.h"

namespace boresight::detail {
namespace {

Intake added_to(Evaluation& scored, const ResultSource& source) {
  const Protocol& protocol = scored.protocol();
  const auto* const path = std::get_if<std::filesystem::path>(&source);
  if (path != nullptr) refuse_archive(*path);
  Table results = path != nullptr
                      ? protocol.read_detections(*path, scored.truth(), scored.threads())
                      : Table::of(std::get<Detections>(source));
  scored.add(results, Shard());
  protocol.prepare_detections(results);
  Tally unused;
  return {std::move(results), scored.truth(),   protocol.traits(),
          scored.settings(),  scored.threads(), unused};
}

}  // namespace

DiagnosedResults::DiagnosedResults(Evaluation& scored, const ResultSource& results)
    : found(added_to(scored, results)),
      scores(scored.compute(Missing::kEmpty)),
      matched(scored, Missing::kEmpty),
      images(diagnose_images(scored, found, matched)) {}

}  // namespace boresight::detail
