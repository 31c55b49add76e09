#include "boresight/compat/torchmetrics/shapes.h"

#include <algorithm>
#include <cmath>

#include "boresight/compat/torchmetrics/state.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/labels/complete.h"

namespace boresight::detail::torchmetrics {
namespace {

constexpr std::array kNumberColumns = {&Rows::labels, &Rows::boxes, &Rows::scores, &Rows::crowds,
                                       &Rows::areas};

// As floats, if that loses nothing.
void write_column(const std::vector<double>& values, ByteWriter& out) {
  const bool narrow = std::ranges::all_of(values, [](double value) {
    return std::abs(value) <= std::numeric_limits<float>::max() &&
           static_cast<float>(value) == value;
  });
  out.number<uint8_t>(narrow ? 1 : 0);
  if (narrow) {
    out.numbers<float>(std::vector<float>(values.begin(), values.end()));
  } else {
    out.numbers<double>(values);
  }
}

std::vector<double> read_column(ByteReader& in) {
  if (in.number<uint8_t>() == 0) return in.numbers<double>();
  const std::vector<float> values = in.numbers<float>();
  return {values.begin(), values.end()};
}

void write_rows(const Rows& rows, ByteWriter& out) {
  out.numbers<uint32_t>(rows.counts);
  for (const auto column : kNumberColumns) write_column(rows.*column, out);
  out.number<uint64_t>(rows.masks.size());
  for (const StoredMask& mask : rows.masks) {
    out.number(mask.height);
    out.number(mask.width);
    out.text(encode_rle_text(counts_from_edges(mask.edges(), mask.height * mask.width)));
  }
}

void read_rows(ByteReader& in, Rows& rows) {
  rows.counts = in.numbers<uint32_t>();
  for (const auto column : kNumberColumns) rows.*column = read_column(in);
  MaskCodec codec;
  for (size_t left = in.count(); left > 0; --left) {
    const auto height = in.number<uint32_t>();
    const auto width = in.number<uint32_t>();
    rows.masks.push_back(codec.store_text(in.text(), height, width, rows.arena));
  }
}

void add_table(Table& all, Table& part, bool has_boxes) {
  for (uint8_t& flags : part.flags) flags |= has_boxes ? 0 : kNoBox;
  all.append(part);
  all.arena.absorb(std::move(part.arena));
}

}  // namespace

std::string write_shapes(const Batch& batch) {
  ByteWriter out;
  write_rows(batch.preds, out);
  write_rows(batch.target, out);
  return chunk_of(out.bytes);
}

CocoTexts coco_texts(std::span<const std::string_view> shapes) {
  Tables all;
  for_each_body(shapes, [&](ByteReader& in) {
    Batch batch;
    read_rows(in, batch.preds);
    read_rows(in, batch.target);
    Tables part = tables_of(batch, all.objects.images.size());
    add_table(all.found, part.found, !batch.preds.boxes.empty());
    add_table(all.objects, part.objects, !batch.target.boxes.empty());
  });
  for (size_t i = 0; i < all.objects.categories.size(); ++i)
    all.objects.categories[i].name = all.objects.category_ids[i].str();
  complete_truth(all.objects, 1);
  return {coco_results_json(all.found), coco_truth_json(all.objects)};
}

}  // namespace boresight::detail::torchmetrics
