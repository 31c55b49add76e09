#include "boresight/formats/widerface.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/results.h"
#include "boresight/formats/text_folder.h"
#include "boresight/io/mat.h"

namespace boresight::detail {
namespace {

// One of the variables that have a cell for each event, and in it a cell for each image.
struct WiderList {
  std::filesystem::path file;
  std::string variable;
  MatArray events;

  [[noreturn]] void refuse(size_t event, size_t image, std::string_view problem) const {
    fail("{}: {}{{{}}}{{{}}} {}; use the four files of one evaluation kit",
         printable(file.native()), variable, event + 1, image + 1, problem);
  }
  [[nodiscard]] const MatArray& at(size_t event, size_t image) const {
    if (event >= events.items.size() || image >= events.items[event].items.size())
      refuse(event, image, "is missing");
    return events.items[event].items[image];
  }
};

// Returns whether the count on the second line is right.
bool read_wider_file(TextRows& rows, std::string_view file, std::string& name, Table& part) {
  name = stem_of(file);
  if (rows.next()) {
    if (rows.size() >= 5 && rows.is_number(0) && rows.is_number(4))
      rows.refuse("this is a box, where the image's name belongs; start with the name and a count");
    name = rows[0];
    for (size_t word = 1; word < rows.size(); ++word) name.append(" ").append(rows[word]);
    name = wider_name(name);
  }
  const uint32_t image = part.intern_image(Id(name));
  part.images[image].listed = true;
  const uint32_t category = part.intern_category(kClassless);
  const size_t before = part.size();
  std::optional<int64_t> declared;
  while (rows.next()) {
    if (rows.size() == 1 && !declared && part.size() == before) {
      declared = rows.integer(0, "the count");
      continue;
    }
    rows.require(5, SIZE_MAX, "x y w h score");
    part.add_row(
        image, category,
        {rows.number(0, "x"), rows.number(1, "y"), rows.number(2, "w"), rows.number(3, "h")});
    part.score.push_back(rows.number(4, "the score"));
  }
  return !declared || static_cast<size_t>(*declared) == part.size() - before;
}

// "EVENT/NAME", safe to put below a folder.
std::string wider_place(const Id& id, const ImageInfo& image, const Table& truth) {
  std::filesystem::path path = image.file_name.empty() ? id.str() : image.file_name;
  if (const uint32_t known = truth.image_ids.find(wider_name(id.str())); known != kNone)
    path = truth.images[known].file_name;
  const std::string event = path.parent_path().filename();
  const std::string name = wider_name(path.native());
  const auto unfit = [](const std::string& part) {
    return part.empty() || part.starts_with('.') || printable(part) != part;
  };
  if (unfit(event) || unfit(name)) {
    fail(
        "the event of image {} is unknown; give ids such as \"0--Parade/0_Parade_1\", or the "
        "ground "
        "truth that lists it",
        show(id));
  }
  return event + '/' + name;
}

}  // namespace

std::string wider_name(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return std::string(path.ends_with(".jpg") ? path.substr(0, path.size() - 4) : path);
}

Table read_wider_truth(const std::filesystem::path& folder, size_t threads) {
  if (std::error_code ignored; is_regular_file(folder, ignored)) {
    fail(
        "{}: give the folder that holds {} and wider_{{easy,medium,hard}}_val.mat; only those say "
        "which faces count",
        printable(folder.native()), kWiderFaces);
  }
  std::vector<MatArray> main;
  std::array<WiderList, kWiderSubsets.size()> subsets;
  parallel_for(1 + subsets.size(), threads, [&](size_t task, size_t) {
    if (task == 0) {
      main = read_mat(folder / kWiderFaces, {"event_list", "file_list", "face_bbx_list"});
      return;
    }
    WiderList& list = subsets[task - 1];
    list = {folder / str("wider_{}_val.mat", kWiderSubsets[task - 1]), "gt_list"};
    list.events = std::move(read_mat(list.file, {list.variable})[0]);
  });
  const WiderList names{folder / kWiderFaces, "file_list", std::move(main[1])};
  const WiderList boxes{folder / kWiderFaces, "face_bbx_list", std::move(main[2])};

  Table table{.source = printable(folder.native()), .row_noun = "face"};
  table.list_category(1).name = "face";
  for (size_t event = 0; event < main[0].items.size(); ++event) {
    (void)names.at(event, 0);
    for (size_t i = 0; i < names.events.items[event].items.size(); ++i) {
      const std::string& name = names.at(event, i).text;
      if (name.empty() || table.image_ids.find(name) != kNone)
        names.refuse(event, i, "is not a new image's name");
      table.list_image(name).file_name = str("{}/{}.jpg", main[0].items[event].text, name);
      const std::vector<double>& sides = boxes.at(event, i).numbers;
      const size_t count = sides.size() / 4;
      const auto finite = [](double value) { return std::isfinite(value); };
      if ((!sides.empty() && sides.size() != 4 * boxes.at(event, i).rows) ||
          !std::all_of(sides.begin(), sides.end(), finite))
        boxes.refuse(event, i, "is not N x 4 finite numbers");
      const size_t first = table.size();
      for (size_t face = 0; face < count; ++face) {
        table.add_row(
            table.images.size() - 1, 0,
            {sides[face], sides[count + face], sides[2 * count + face], sides[3 * count + face]});
      }
      table.too_hard.resize(table.size(), (1 << subsets.size()) - 1);
      for (size_t subset = 0; subset < subsets.size(); ++subset) {
        for (const double face : subsets[subset].at(event, i).numbers) {
          if (!(face >= 1 && face <= static_cast<double>(count)))
            subsets[subset].refuse(event, i, str("names face {} of {}", face, count));
          table.too_hard[first + static_cast<size_t>(face) - 1] &= ~(1 << subset);
        }
      }
    }
  }
  return table;
}

Table read_wider_predictions(const std::filesystem::path& folder, size_t threads) {
  const std::vector<std::string> files = list_files(folder, ".txt", 2);
  if (files.empty())
    fail("{}: there are no files EVENT/IMAGE.txt; give the folder of events",
         printable(folder.native()));
  std::vector<std::string> names(files.size());
  std::vector<uint8_t> miscounted(files.size());
  Table table =
      read_text_files(folder, files, threads, [&](size_t file, TextRows& rows, Table& part) {
        miscounted[file] = read_wider_file(rows, files[file], names[file], part) ? 0 : 1;
      });
  for (size_t file = 0; table.images.size() != files.size(); ++file) {
    const uint32_t first = table.image_ids.find(names[file]);
    if (first == file) continue;
    fail("{}: {} and {} both name image {}; remove one of them", table.source, quote(files[first]),
         quote(files[file]), quote(names[file]));
  }
  if (const auto first = std::find(miscounted.begin(), miscounted.end(), 1);
      first != miscounted.end()) {
    table.warnings.push_back(
        str("{}: the count on line 2 is not the number of rows in {}, such as {}. All rows are "
            "scored; check that nothing was cut short.",
            table.source, counted(std::count(first, miscounted.end(), 1), "file"),
            quote(files[first - miscounted.begin()])));
  }
  return table;
}

}  // namespace boresight::detail

void boresight::save_widerface(const Detections& found, const std::filesystem::path& folder,
                               const std::filesystem::path& ground_truth) {
  using namespace detail;
  const Table& table = Table::of(found);
  const Table truth = ground_truth.empty() ? Table() : read_wider_truth(ground_truth, 1);
  // Every name and row is checked before anything is written.
  std::map<std::string, std::vector<uint32_t>> files;
  std::vector<std::vector<uint32_t>*> rows_of;
  for (size_t i = 0; i < table.images.size(); ++i)
    rows_of.push_back(&files[wider_place(table.image_ids[i], table.images[i], truth)]);
  for (uint32_t row = 0; row < table.size(); ++row) {
    if ((table.flags[row] & kNoBox) != 0) fail("{}: there is no box; give one", table.where(row));
    rows_of[table.image[row]]->push_back(row);
  }
  for (auto& [place, rows] : files) {
    check_interrupt();
    std::stable_sort(rows.begin(), rows.end(),
                     [&](uint32_t a, uint32_t b) { return table.score[a] > table.score[b]; });
    std::string text = str("{}.jpg\n{}\n", place, rows.size());
    for (const uint32_t row : rows) {
      const Box box = table.xywh(row);
      text += str("{} {} {} {} {}\n", box.x, box.y, box.w, box.h, table.score[row]);
    }
    write_file(folder / (place + ".txt"), text);
  }
}
