// A check's result as one HTML page, without scripts. Users' text goes through `escaped`.
#include <algorithm>

#include "boresight/check/check.h"
#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/image/embed.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kStyles =
#include "styles.inc"
    ;
constexpr size_t kCasesWithPictures = 8;
constexpr size_t kCasesOnPage = 24;
constexpr size_t kSizesOnPage = 6;
constexpr size_t kSuspectsOnPage = 60;

std::string escaped(std::string_view text) {
  std::string html;
  for (const char& c : printable(text))
    html += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string_view(&c, 1);
  return html;
}

std::string list_card(std::string_view id, std::string_view title,
                      const std::vector<std::string>& messages) {
  std::string items;
  for (const std::string& message : messages) items += str("<li>{}</li>", escaped(message));
  if (items.empty()) return {};
  return str("<section id={} class=card><h2>{}</h2><ul>{}</ul></section>\n", id, title, items);
}

// Empty if the file has changed since it was checked.
std::string picture_svg(const std::filesystem::path& path, const std::optional<Box>& box) {
  check_interrupt();
  try {
    const Image image = read_image(path);
    const auto [width, height] = image.size;
    std::string svg = str(R"(<svg viewBox="0 0 {0} {1}"><image width="{0}" height="{1}" )"
                          R"(href="data:image/jpeg;base64,{2}"/>)",
                          width, height, jpeg_base64(image, 320));
    if (box) {
      svg += str(R"(<rect class=wrong x="{}" y="{}" width="{}" height="{}"/>)",
                 std::min(box->x, box->x + box->w), std::min(box->y, box->y + box->h),
                 std::max(1.0, std::abs(box->w)), std::max(1.0, std::abs(box->h)));
    }
    return svg + "</svg>";
  } catch (const Error&) {
    return {};
  }
}

std::string problem_card(const ProblemText& kind, const std::vector<ProblemCase>& cases) {
  std::string figures, items;
  for (size_t i = 0, shown = 0; i < std::min(cases.size(), kCasesOnPage); ++i) {
    if (cases[i].pictures.empty() || shown++ >= kCasesWithPictures) {
      items += str("<li>{}</li>\n", escaped(cases[i].message));
      continue;
    }
    figures += "<figure><div class=pictures>";
    for (const auto& path : cases[i].pictures) figures += picture_svg(path, cases[i].box);
    figures +=
        str("</div><figcaption class=note>{}</figcaption></figure>\n", escaped(cases[i].message));
  }
  if (cases.size() > kCasesOnPage)
    items += str("<li>and {} more, which the JSON lists</li>", cases.size() - kCasesOnPage);
  return str(
      "<section class=\"card problem\"><h2>{}<b>{}</b></h2><p class=note>{}</p>{}{}</section>\n",
      kind.name, cases.size(), kind.meaning,
      figures.empty() ? "" : "<div class=gallery>" + figures + "</div>",
      items.empty() ? "" : "<ul>" + items + "</ul>");
}

std::string suspect_box(const char* style, const Box& box) {
  return str(R"(<rect class={} x="{}" y="{}" width="{}" height="{}"/>)", style, box.x, box.y, box.w,
             box.h);
}

// Empty without a picture that can be read.
std::string suspect_svg(const Suspect& suspect) {
  check_interrupt();
  if (suspect.picture.empty()) return {};
  const Corners a = corners_of(suspect.label.box);
  const Corners b = corners_of(suspect.found.box);
  const Box both = box_from(
      {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)});
  try {
    const auto [region, jpeg] =
        crop_around(read_image(suspect.picture), {both.x, both.y, both.w, both.h}, 280);
    return str(R"(<svg viewBox="{0} {1} {2} {3}"><image x="{0}" y="{1}" width="{2}" height="{3}" )"
               R"(preserveAspectRatio="none" href="data:image/jpeg;base64,{4}"/>{5}{6}</svg>)",
               region.left, region.top, region.width, region.height, jpeg,
               suspect.kind == Suspect::kMissing ? "" : suspect_box("labelled", suspect.label.box),
               suspect_box("detected", suspect.found.box));
  } catch (const Error&) {
    return {};
  }
}

std::string suspects_card(std::span<const Suspect> suspects) {
  std::string figures;
  for (const Suspect& one : suspects.first(std::min(suspects.size(), kSuspectsOnPage))) {
    figures +=
        str("<figure>{}<figcaption><b>{} {:.2f}</b><p>{}</p><p "
            "class=note>{}</p></figcaption></figure>\n",
            suspect_svg(one), Suspect::kKindNames[one.kind], one.score, escaped(one.finding()),
            escaped(one.file_name.empty() ? "image " + one.image_id.str() : one.file_name));
  }
  const std::string rest =
      suspects.size() <= kSuspectsOnPage
          ? ""
          : str(" These are the first {}; the JSON and the CSV list all.", kSuspectsOnPage);
  return str(
      "<section id=suspects class=card><h2>Suspect labels: {}</h2><p class=note>{}{}</p>"
      "<div class=suspects>{}</div></section>\n",
      suspects.size(),
      suspects.empty()
          ? "The results put no label in doubt."
          : "The likeliest first. The <i class=labelled></i> label is solid, and the model's "
            "<i class=detected></i> detection is dashed.",
      rest, figures);
}

std::string bar_cell(size_t count, size_t most) {
  return str(R"(<td>{} <span class=bar><i style="width:{:.1f}%"></i></span>)", count,
             100.0 * static_cast<double>(count) / static_cast<double>(std::max<size_t>(most, 1)));
}

std::string table_card(std::string_view id, std::string_view title, const std::string& head,
                       const std::string& rows) {
  if (rows.empty()) return {};
  return str(
      "<section id={} class=card><h2>{}</h2><div class=scroller><table>"
      "<thead><tr>{}<tbody>{}</table></div></section>\n",
      id, title, head, rows);
}

std::string classes_card(const DatasetStatistics& all) {
  std::string head = "<th>Class<th>Objects<th>Images", rows;
  for (const SplitCounts& split : all.splits) head += "<th>" + escaped(split.name);
  size_t most = 0;
  for (const ClassCounts& one : all.classes) most = std::max(most, one.objects);
  for (const ClassCounts& one : all.classes) {
    rows += str("\n<tr><td>{}{}<td>{}", escaped(one.name), bar_cell(one.objects, most), one.images);
    for (const size_t count : one.objects_by_split) rows += str("<td>{}", count);
  }
  return table_card("classes", "Classes", head, rows);
}

std::string side_cards(const DatasetStatistics& all) {
  std::string splits, objects, images;
  for (const SplitCounts& split : all.splits) {
    splits += str("<tr><td>{}<td>{}<td>{}<td>{}", escaped(split.name), split.images,
                  split.images_without_objects, split.objects);
  }
  constexpr const char* kRanges[] = {"below 32²", "32² to 96²", "above 96²"};
  for (size_t i = 0; i < all.object_sizes.size() && std::ranges::max(all.object_sizes) > 0; ++i) {
    objects += str("<tr><td>{}<td>{}{}", DatasetStatistics::kObjectSizes[i], kRanges[i],
                   bar_cell(all.object_sizes[i], all.objects));
  }
  size_t others = 0;
  for (size_t i = 0; const auto& [size, count] : all.image_sizes) {
    if (i++ < kSizesOnPage) {
      images += str("<tr><td>{} × {}{}", size.width, size.height, bar_cell(count, all.images));
    } else {
      others += count;
    }
  }
  if (others > 0) images += "<tr><td>others" + bar_cell(others, all.images);
  return table_card("splits", "Splits", "<th>Split<th>Images<th>Without objects<th>Objects",
                    splits) +
         table_card("objects", "Object sizes", "<th>Size<th>Pixels<th>Objects", objects) +
         table_card("images", "Image sizes", "<th>Pixels<th>Images", images);
}

}  // namespace

std::string DatasetCheck::html() const {
  std::string cards;
  for (size_t kind = 0; kind < problems.size(); ++kind) {
    if (!problems[kind].empty()) cards += problem_card(kProblemTexts[kind], problems[kind]);
  }
  if (has_results) cards += suspects_card(suspects);
  return str(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Boresight check</title>
<link rel="icon" href="data:,">
<style>{}</style>
<header><div><h1>{}</h1><p class=note>Checked by Boresight {}</p></div></header>
<main>
<dl id=metrics class=card><div><dt>Problems<dd class="{}">{}</div><div><dt>Images<dd>{}</div>
<div><dt>Objects<dd>{}</div><div><dt>Classes<dd>{}</div></dl>
{}{}<div class=tables>{}<div class=side>{}</div></div>
{}</main>
</html>
)",
             kStyles, escaped(dataset), version(), problem_count() > 0 ? "wrong" : "",
             problem_count(), statistics.images, statistics.objects, statistics.classes.size(),
             list_card("warnings", "Warnings", warnings), cards, classes_card(statistics),
             side_cards(statistics), list_card("notes", "Notes", notes));
}

}  // namespace boresight::detail
