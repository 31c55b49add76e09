#include "boresight/eval/convert.h"

#include <set>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/image_names.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/labels/complete.h"

namespace boresight::detail {
namespace {

// Most tools want numbers for ids. Names such as 000139 become them, if all can and none collide.
void number_images(Table& table) {
  if (!table.named_by_file) return;
  std::set<Id> numbers;
  for (const Id& id : table.image_ids.ids()) {
    if (!as_number(id).is_integer() || !numbers.insert(as_number(id)).second) return;
  }
  rename_images(table, [&](size_t image) { return as_number(table.image_ids[image]); });
}

}  // namespace

std::vector<SettingSpec> convert_settings() {
  std::vector<SettingSpec> specs = file_settings();
  specs.push_back(
      {"gt", SettingSpec::kPath, "Ground truth whose ids and image sizes the results should take"});
  return specs;
}

Converted convert(const std::filesystem::path& input, const std::filesystem::path& output,
                  const Settings& settings, int threads) {
  const Settings checked = check_settings(settings, convert_settings(), "convert");
  const std::filesystem::path truth_path = setting<std::string>(checked, "gt");
  AnyReading reading = reading_from(checked);
  reading.coco = {true, true, thread_count(threads)};
  if (std::error_code ignored; truth_path.empty() && std::filesystem::is_other(input, ignored))
    reading.opened = std::make_shared<Input>(input);
  const bool results = !truth_path.empty() || holds_results(input, reading);
  Table table;
  if (!results) {
    table = read_any_truth(input, reading);
    complete_truth(table, reading.coco.threads);
    number_images(table);
  } else if (truth_path.empty()) {
    table = read_any_results(input, nullptr, reading);
    number_images(table);
  } else {
    Table truth = read_any_truth(truth_path, reading);
    number_images(truth);
    table = read_any_results(input, &truth, reading);
  }
  write_file(output, results ? coco_results_json(table) : coco_truth_json(table));
  return {results, table.images.size(), table.size(), table.warnings};
}

}  // namespace boresight::detail
