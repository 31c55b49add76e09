// GroundTruth::read and Detections::read. They are defined here, above the protocols, because each
// protocol knows its own files.
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/any_format.h"
#include "boresight/eval/intake.h"
#include "boresight/io/archive.h"
#include "boresight/labels/complete.h"
#include "boresight/protocols/registry.h"

namespace boresight {
namespace detail {
namespace {

struct PublicReader {
  PublicReader(const Settings& given, const std::filesystem::path& path, bool meets_truth) {
    const ProtocolSpec& spec = choose_protocol(given, path);
    settings = check_settings(given, spec.settings, spec.name);
    for (const char* name : {"image_ids", "category_ids"}) {
      if (settings.contains(name))
        fail("reading takes no {}; call select on what it returns", name);
    }
    for (const char* name : {"result_classes", "result_boxes", "normalised"}) {
      if (settings.contains(name) && !meets_truth)
        fail("`{}` is for results beside their ground truth; read them with it", name);
    }
    settings.emplace(kAsWritten, true);
    protocol = spec.make(settings);
  }

  Settings settings;
  std::unique_ptr<Protocol> protocol;
};

// The intake's rows, under the ids and the names of the ground truth, with all of its images.
Table in_terms_of(Intake intake, const Truth& truth) {
  Table table = std::move(intake.table);
  rename_categories(table, [&](size_t category) {
    const uint32_t slot = intake.category_slot[category];
    if (slot < truth.catalog.categories.size()) return truth.catalog.categories[slot].id;
    // An index that means nothing must not pass for the id that it spells.
    const Id& id = table.category_ids[category];
    return id.is_integer() && truth.table.category_ids.find(id) != kNone ? Id(-1 - id.integer())
                                                                         : id;
  });
  for (size_t i = 0; i < truth.table.categories.size(); ++i) {
    if (truth.table.categories[i].listed)
      table.list_category(truth.table.category_ids[i]) = truth.table.categories[i];
  }
  for (const uint32_t index : truth.table_image) {
    ImageInfo& image = table.list_image(truth.table.image_ids[index]);
    const ImageInfo& known = truth.table.images[index];
    image.width = known.width;
    image.height = known.height;
    image.file_name = known.file_name;
    image.video = known.video;
    image.frame = known.frame;
    image.time = known.time;
  }
  table.named_by_file = false;
  table.area.clear();  // How results are sized is for the Evaluator to say.
  return table;
}

}  // namespace
}  // namespace detail

GroundTruth GroundTruth::read(const std::filesystem::path& path, const Settings& settings,
                              int threads) {
  detail::refuse_archive(path);
  const detail::PublicReader reader(settings, path, false);
  detail::Table table = reader.protocol->read_truth(path, detail::thread_count(threads));
  // An Evaluator prepares it again, under its own settings, and warns then.
  std::vector<std::string> warnings = table.warnings;
  reader.protocol->prepare_truth(table);
  table.warnings = std::move(warnings);
  if (table.origin.empty()) table.origin = path;
  return std::move(table).into_truth();
}

Detections Detections::read(const std::filesystem::path& path, const Settings& settings,
                            int threads) {
  detail::refuse_archive(path);
  const detail::PublicReader reader(settings, path, false);
  const detail::Truth none(detail::Table(), {}, 1);
  return reader.protocol->read_detections(path, none, detail::thread_count(threads))
      .into_detections();
}

Detections Detections::read(const std::filesystem::path& path, const GroundTruth& truth,
                            const Settings& settings, int threads) {
  using namespace detail;
  refuse_archive(path);
  const size_t count = thread_count(threads);
  Table objects = Table::of(truth);
  const PublicReader reader(settings, objects.origin, true);
  reader.protocol->prepare_truth(objects);
  const Truth known(std::move(objects), reader.settings, count);
  Table found = reader.protocol->read_detections(path, known, count);
  reader.protocol->prepare_detections(found);
  Protocol::Traits traits = reader.protocol->traits();
  traits.takes_classless = true;
  Tally tally;
  Intake intake(std::move(found), known, traits, reader.settings, count, tally);
  intake.table.warnings.assign(tally.warnings.begin(), tally.warnings.end());
  return in_terms_of(std::move(intake), known).into_detections();
}

}  // namespace boresight
