// Whether our JSON scanner earns its place: box results from a file into columns, on one thread,
// beside simdjson's On-Demand parser.
#include <simdjson.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "boresight/core/text.h"
#include "boresight/formats/coco.h"

namespace boresight::detail {
namespace {

Table read_with_simdjson(const std::string& path) {
  const simdjson::padded_string text = simdjson::padded_string::load(path);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(text);
  Table table;
  for (simdjson::ondemand::object record : document) {
    const uint32_t image = table.intern_image(int64_t{record["image_id"]});
    const uint32_t category = table.intern_category(int64_t{record["category_id"]});
    std::array<double, 4> box{};
    size_t count = 0;
    for (const double value : record["bbox"]) box.at(count++) = value;
    table.add_row(image, category, box);
    table.score.push_back(record["score"]);
  }
  return table;
}

void race_readers(const std::string& path) {
  std::array<std::vector<double>, 2> times;
  std::array<Table, 2> tables;
  for (size_t run = 0; run < 10; ++run) {
    tables[run % 2] = {};
    const auto start = std::chrono::steady_clock::now();
    tables[run % 2] = run % 2 == 0 ? read_coco_results(Input(path), {}) : read_with_simdjson(path);
    times[run % 2].push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (tables[0].box != tables[1].box || tables[0].score != tables[1].score)
    fail("{}: the readers disagree", path);
  for (std::vector<double>& taken : times) std::sort(taken.begin(), taken.end());
  std::cout << str("| {} | {:.0f} ms | {:.0f} ms | {:.1f}x |\n",
                   std::filesystem::path(path).parent_path().filename().native(),
                   1000 * times[0][2], 1000 * times[1][2], times[1][2] / times[0][2]);
}

}  // namespace
}  // namespace boresight::detail

int main(int argc, char** argv) try {
  std::cout << "| Results file | Our reader | simdjson | Ratio |\n|---|---|---|---|\n";
  for (int i = 1; i < argc; ++i) boresight::detail::race_readers(argv[i]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
