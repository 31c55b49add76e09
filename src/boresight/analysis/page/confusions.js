// The most frequent confusions, and the confusion matrix.
const MATRIX_CLASSES = 14; // Shown at first.
const NO_RANGES = { min_score: null, max_score: null, min_size: null, max_size: null, min_iou: null, max_iou: null };

function showConfusions() {
  $("#confusions").hidden = report.confusions.length === 0;
  if (!best) $("#confusions .note").textContent = "Pixels given another class.";
  for (const { truth, predicted, count, share } of report.confusions) {
    const cells = [truth, predicted, whole(count), percent(share)].map((text) => html("td", { title: text }, text));
    const row = $("#confusions tbody").appendChild(html("tr", {}, ...cells));
    if (rows) clickable(row, () => browse({ ...NO_RANGES, kind: "class", truth, class: predicted }));
  }
}

// The filters that select exactly what a cell counts. Null is the background.
function filtersOfCell(truth, predicted) {
  if (truth === null) return { kind: "false_positive", class: predicted, paired: "no" };
  if (predicted === null) return { kind: "false_negative", class: truth, paired: "no" };
  if (truth === predicted) return { kind: "hit", class: truth };
  return { kind: "class", truth, class: predicted, paired: ofPixels ? null : "yes" };
}

// Only the cells that are not 0 are made, for LVIS's matrix has over a million.
function drawMatrix(chosen) {
  const { class_names: names, matrix: cells } = rows;
  const shown = ofPixels ? chosen : [...chosen, names.length];
  const places = new Map(shown.map((index, place) => [index, place]));
  const totals = new Map();
  for (const [truth, , count] of cells) totals.set(truth, (totals.get(truth) ?? 0) + count);
  const titleOf = (index) => names[index] ?? "background";
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const cellOf = ([truth, predicted, count]) => {
    const share = count / totals.get(truth);
    const cell = html("span", {
      class: truth === predicted ? "right" : "",
      style: `--x: ${places.get(predicted)}; --y: ${places.get(truth)}; --share: ${Math.round(12 + 55 * Math.sqrt(share))}%`,
      title: `${titleOf(truth)} taken for ${titleOf(predicted)}: ${whole(count)} (${percent(share)} of the row)`,
    }, short.format(count));
    if (ofPixels && truth === predicted) return cell;
    return clickable(cell, () => browse({ ...NO_RANGES, ...filtersOfCell(names[truth] ?? null, names[predicted] ?? null) }));
  };
  const titles = () => shown.map((index) => html("span", { title: titleOf(index) }, titleOf(index)));
  $("#matrix .scroller").replaceChildren(
    html("div", { class: "across" }, ...titles()),
    html("div", { class: "beside" }, html("div", { class: "down" }, ...titles()),
         html("div", { class: "cells", style: `--count: ${shown.length}` },
              ...cells.filter(([truth, predicted]) => places.has(truth) && places.has(predicted)).map(cellOf))));
}

function showMatrix() {
  const { class_names: names, matrix: cells } = rows ?? {};
  if (!(cells?.length > 0)) return;
  const inOrder = (indices) => [...indices].filter((index) => index < names.length).sort((a, b) => a - b);
  const all = inOrder(new Set(cells.flatMap(([truth, predicted]) => [truth, predicted])));
  // Pairs of classes come first, by their counts, and then classes with many mistakes of their own.
  const rank = ([truth, predicted]) => (truth === predicted ? 2 : Math.max(truth, predicted) === names.length ? 1 : 0);
  const confused = new Set(cells.toSorted((a, b) => rank(a) - rank(b) || b[2] - a[2]).flatMap(([truth, predicted]) => [truth, predicted]));
  confused.delete(names.length);
  const few = inOrder([...confused].slice(0, MATRIX_CLASSES));
  const button = $("#matrix .link");
  const draw = (chosen) => {
    drawMatrix(chosen);
    button.textContent = chosen === all ? `Show the ${few.length} most confused` : `Show all ${whole(all.length)} classes`;
    button.onclick = () => draw(chosen === all ? few : all);
  };
  draw(few);
  button.hidden = few.length === all.length;
  $("#matrix .note").textContent = "Rows are the truth and columns the prediction, " +
    (ofPixels ? "in pixels." : "at the best threshold. Each object counts once: further detections on it count as background.");
  $("#matrix").hidden = false;
}
