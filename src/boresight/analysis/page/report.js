// Draws the report. Users' text is only ever appended as text, never parsed as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const report = data.report;
const best = report.best_f1;
const $ = (selector) => document.querySelector(selector);

const FAULTS = [
  ["class", "Wrong class", "right place"],
  ["location", "Poor location", "right class"],
  ["both", "Both", "class and place"],
  ["duplicate", "Duplicate", "found already"],
  ["background", "Background", "nothing there"],
  ["missed", "Missed", "nothing near it"],
];
const FAULT_TITLES = new Map(FAULTS.map(([key, title]) => [key, title.toLowerCase()]));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS($(".mark").namespaceURI, tag), attributes, children);

const NOTHING = "\u2013";
const fixed = (value) => (value == null ? NOTHING : value.toFixed(Math.abs(value) < 10 ? 3 : 1));
const brief = (value) => (value == null ? NOTHING : String(Number(value.toPrecision(4))));
const wholeNumbers = new Intl.NumberFormat("en");
const whole = (value) => (value == null ? NOTHING : wholeNumbers.format(value));
const metric = (value) => (Number.isInteger(value) && value > 1 ? whole : fixed)(value); // Some are counts.
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const bar = (share) =>
  html("span", { class: "bar" }, html("i", { style: `width: ${100 * Math.min(share || 0, 1)}%` }));

// A class may be named "constructor", so names are never looked up in plain objects.
const byName = (object) => new Map(Object.entries(object ?? {}));

function listClasses() {
  const [metrics, points, errors] = [report.per_class, best?.per_class, report.errors_per_class].map(byName);
  const drawn = data.classes.length > 0 ? data.classes : [...metrics.keys()].map((name) => ({ name }));
  return drawn.map((own) => ({
    ...own,
    metrics: metrics.get(own.name),
    best: points.get(own.name),
    errors: errors.get(own.name),
  }));
}
const classes = listClasses();

function showHeadline() {
  document.title = `${data.results} \u00b7 Boresight report`;
  $("#title").textContent = data.results;
  const facts = [`against ${data.truth}`, report.protocol, counted(data.images, data.unit)];
  if (best) facts.push(counted(best.true_positives + best.false_negatives, "object"));
  if (classes.length > 1) facts.push(counted(classes.length, "class", "classes"));
  $("#subtitle").textContent = facts.join(" \u00b7 ");
  for (const [name, value] of Object.entries(report.metrics))
    $("#metrics").append(html("div", {}, html("dt", {}, name), html("dd", {}, metric(value))));
  $("#warnings").hidden = report.warnings.length === 0;
  $("#warnings ul").append(...report.warnings.map((warning) => html("li", {}, warning)));
  $("footer").textContent = `Written by Boresight ${data.version}.`;
}

function showErrors(chosen) {
  if (!report.errors) return;
  const errors = chosen?.errors ?? report.errors;
  const largest = Math.max(...Object.values(errors));
  $("#errors").hidden = false;
  $("#errors .scope").textContent = chosen?.name ?? "";
  $("#errors .note").textContent =
    `The gain at ${report.explained}${chosen ? "" : `, from ${fixed(data.base)},`} if one kind alone is fixed.`;
  $("#errors .body").replaceChildren(
    ...FAULTS.flatMap(([key, title, meaning]) => [
      html("span", {}, html("b", {}, title), html("small", {}, meaning)),
      bar(errors[key] / largest),
      html("b", {}, `+${fixed(errors[key])}`),
    ]),
  );
}

// Axes from `low` to `high` across, and from 0 to 1 up.
function chart(title, across, low, high, height) {
  const [left, right, top, bottom] = [30, 378, 8, height - 34];
  const x = (value) => left + ((right - left) * (value - low)) / (high - low);
  const y = (value) => bottom - (bottom - top) * value;
  const node = svg("svg", { class: "chart", viewBox: `0 0 392 ${height}`, role: "img", "aria-label": title });
  for (let step = 0; step <= 5; ++step) {
    const [up, along] = [step / 5, low + ((high - low) * step) / 5];
    node.append(
      svg("line", { class: "grid", x1: left, x2: right, y1: y(up), y2: y(up) }),
      svg("text", { x: left - 6, y: y(up) + 4, "text-anchor": "end" }, String(up)),
      svg("text", { x: x(along), y: bottom + 15, "text-anchor": "middle" }, String(Number(along.toPrecision(3)))),
    );
  }
  node.append(svg("text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, across));
  const add = (tag, series, attributes) => node.appendChild(svg(tag, { class: `series${series % 3}`, ...attributes }));
  const path = (points) => points.map(([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`).join(" ");
  return {
    node,
    x,
    y,
    line: (series, points) => add("polyline", series, { points: path(points) }),
    area: (series, points) => add("polygon", series, { points: path([[low, 0], ...points, [high, 0]]) }),
    dot: (series, a, b) => add("circle", series, { cx: x(a), cy: y(b), r: 4 }),
  };
}

const legend = (names) => names.map((name, i) => html("span", {}, html("i", { class: `series${i % 3}` }), name));

function showCurves(chosen) {
  if (!classes.some((own) => own.objects > 0)) return;
  const plot = chart("Precision against recall", "Recall", 0, 1, 268);
  [...data.views.keys()].reverse().forEach((view) => {
    const curves = (chosen ? [chosen] : classes).map((own) => own.curves[view]).filter(Boolean);
    if (curves.length === 0) return;
    const points = Array.from({ length: 101 }, (_, i) => [
      i / 100,
      curves.reduce((sum, curve) => sum + (curve[i] ?? 0), 0) / curves.length / 1000,
    ]);
    if (view === 0) plot.area(view, points);
    plot.line(view, points);
  });
  const notes = legend(data.views);
  if (chosen?.best.true_positives > 0) {
    plot.dot(0, chosen.best.recall, chosen.best.precision);
    notes.push(html("span", {}, "\u25cb best F1"));
  }
  $("#curves").hidden = false;
  $("#curves .scope").textContent = chosen?.name ?? "";
  $("#curves .legend").replaceChildren(...notes, chosen || classes.length < 2 ? "" : "mean of classes");
  $("#curves .body").replaceChildren(plot.node);
}

function showThreshold() {
  if (!(best?.true_positives > 0)) return;
  const scores = data.sweep.map((point) => point.threshold);
  const plot = chart("F1 against the score threshold", "Lowest score kept",
                     Math.min(0, ...scores), Math.max(1, ...scores), 232);
  ["recall", "precision", "f1"].forEach((key, i) =>
    plot.line(2 - i, data.sweep.map((point) => [point.threshold, point[key]])));
  const cursor = plot.node.appendChild(svg("line", { class: "cursor", y1: plot.y(0), y2: plot.y(1) }));
  plot.dot(0, best.threshold, best.f1);
  const read = (point) => {
    fill(cursor, { x1: plot.x(point.threshold), x2: plot.x(point.threshold) }, []);
    $("#threshold .readout").replaceChildren(
      html("b", {}, `${point === best ? "Best " : ""}F1 ${fixed(point.f1)} at ${brief(point.threshold)}`),
      `: precision ${fixed(point.precision)}, recall ${fixed(point.recall)}`,
      html("br"),
      `${whole(point.true_positives)} right, ${whole(point.false_positives)} wrong, ` +
        `${whole(point.false_negatives)} missed (${report.explained})`,
    );
  };
  plot.node.onpointermove = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.node.getScreenCTM().inverse());
    const distance = (point) => Math.abs(plot.x(point.threshold) - at.x);
    read(data.sweep.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  };
  plot.node.onpointerleave = () => read(best);
  read(best);
  $("#threshold").hidden = false;
  $("#threshold .legend").append(...legend(["F1", "Precision", "Recall"]));
  $("#threshold .body").append(plot.node);
}

function classColumns(rows) {
  const columns = [{ title: "Class", value: (own) => own.name, show: String }];
  if (best) columns.push({ title: "Objects", value: (own) => own.objects, show: whole });
  Object.keys(rows[0].metrics).forEach((name, i) =>
    columns.push({ title: name, value: (own) => own.metrics[name], show: fixed, bar: i === 0 }));
  const atBest = [
    ["Best F1", "f1", fixed], ["at score", "threshold", brief], ["Precision", "precision", fixed],
    ["Recall", "recall", fixed], ["TP", "true_positives", whole], ["FP", "false_positives", whole],
    ["FN", "false_negatives", whole],
  ];
  for (const [title, key, show] of best ? atBest : []) columns.push({ title, value: (own) => own.best?.[key], show });
  return columns;
}

// Rows are made as they scroll into view, so that a thousand classes sort as quickly as ten.
function showClasses() {
  const all = classes.filter((own) => own.metrics);
  if (all.length === 0) return;
  const columns = classColumns(all);
  const [body, scroller, search] = ["tbody", ".scroller", "input"].map((part) => $(`#classes ${part}`));
  const names = new Intl.Collator("en", { numeric: true });
  let [order, sign, chosen, listed] = [columns.find((column) => column.bar), 1, null, []];

  const choose = (own, row) => {
    chosen = chosen === own ? null : own;
    body.querySelector(".chosen")?.classList.remove("chosen");
    row.classList.toggle("chosen", chosen !== null);
    showErrors(chosen);
    showCurves(chosen);
    $("#curves").scrollIntoView({ block: "nearest" });
  };
  const rowOf = (own) => {
    const cells = columns.map(({ value, show, bar: hasBar }) =>
      html("td", {}, hasBar && value(own) != null ? bar(value(own)) : "", show(value(own))));
    cells[0].title = own.name;
    const row = html("tr", { class: own === chosen ? "chosen" : "" }, ...cells);
    if (!own.best) return row;
    row.tabIndex = 0;
    row.onclick = () => choose(own, row);
    row.onkeydown = (event) => {
      if (event.key === "Enter") choose(own, row);
    };
    return row;
  };
  const extend = (count) => body.append(...listed.slice(body.rows.length, body.rows.length + count).map(rowOf));
  const compare = (first, second) => {
    const [a, b] = [order.value(first), order.value(second)];
    if (a == null || b == null) return (a == null) - (b == null);  // Undefined comes last, either way.
    return sign * (typeof a === "string" ? names.compare(a, b) : a - b);
  };
  const refresh = () => {
    listed = all.filter((own) => own.name.toLowerCase().includes(search.value.toLowerCase())).sort(compare);
    for (const column of columns) column.cell.removeAttribute("aria-sort");
    order.cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.replaceChildren();
    extend(100);
    scroller.scrollTop = 0;
    $("#classes .note").textContent =
      (listed.length < all.length ? `${whole(listed.length)} of ${whole(all.length)}. ` : "") +
      `Click a heading to sort${best ? ", or a row for its own curves" : ""}.`;
  };

  for (const column of columns) {
    const button = html("button", {}, column.title);
    button.onclick = () => {
      [order, sign] = [column, order === column ? -sign : 1];
      refresh();
    };
    column.cell = $("#classes thead tr").appendChild(html("th", { scope: "col" }, button));
  }
  search.oninput = refresh;
  scroller.onscroll = () => {
    if (scroller.scrollHeight - scroller.scrollTop < 3 * scroller.clientHeight) extend(100);
  };
  addEventListener("beforeprint", () => extend(all.length));
  $("#classes").hidden = false;
  refresh();
}

function showConfusions() {
  $("#confusions").hidden = report.confusions.length === 0;
  if (!best) $("#confusions .note").textContent = "Pixels given another class.";
  for (const { truth, predicted, count, share } of report.confusions) {
    const cells = [truth, predicted, whole(count), `${(100 * share).toFixed(1)}%`];
    $("#confusions tbody").append(html("tr", {}, ...cells.map((text) => html("td", { title: text }, text))));
  }
}

function pictureOf({ jpeg, width, height, mask_step: step, objects, detections }, title) {
  const unit = Math.max(width, (height * 4) / 3) / 320;  // About one pixel of the page.
  const node = svg("svg", { viewBox: `0 0 ${width} ${height}`, style: `--unit: ${unit}`, role: "img", "aria-label": title },
                   svg("image", { href: `data:image/jpeg;base64,${jpeg}`, width, height, preserveAspectRatio: "none" }));
  const kindOf = (shape) => (shape.score === undefined || shape.state === "hit" ? shape.state : "wrong");
  // Small boxes go on top, where they can be pointed at.
  const shapes = [...objects, ...detections].sort((a, b) => b.box[2] * b.box[3] - a.box[2] * a.box[3]);
  // A label that would cover another waits until its box is pointed at, or the picture is enlarged.
  const placed = [];
  const fits = (left, right, line) => {
    const free = placed.every((o) => o.right < left || right < o.left || Math.abs(o.line - line) > 11 * unit);
    if (free) placed.push({ left, right, line });
    return free && placed.length <= 10;
  };
  for (const shape of shapes) {
    const [x, y, w, h] = shape.box;
    const kind = kindOf(shape);
    const label = classes[shape.class].name + (shape.score === undefined ? "" : ` ${shape.score.toFixed(2)}`);
    const group = svg("g", { class: kind },
                      svg("title", {}, `${label}: ${kind === "wrong" ? FAULT_TITLES.get(shape.state) : kind}`),
                      shape.outline ? svg("polygon", { points: shape.outline.join(" ") })
                                    : svg("rect", { x, y, width: Math.max(w, 0), height: Math.max(h, 0) }));
    if (shape.mask) group.append(svg("path", { d: shape.mask, "stroke-width": step }));
    for (let i = 0; i < (shape.points?.length ?? 0); i += 3) {
      if (shape.score !== undefined || shape.points[i + 2] > 0)
        group.append(svg("circle", { cx: shape.points[i], cy: shape.points[i + 1], r: 1.5 * unit }));
    }
    if (kind === "missed" || kind === "wrong") {
      // An object's label goes below and a detection's above, as the two often share a box.
      const wanted = kind === "missed" ? y + h + 11 * unit : y - 3 * unit;
      const line = Math.min(Math.max(wanted, 11 * unit), height - 3 * unit);
      const length = 7 * unit * label.length;
      const onRight = x + length > width;
      const at = onRight ? Math.min(x + w, width) : Math.max(x, 0);
      const shown = onRight ? fits(at - length, at, line) : fits(at, at + length, line);
      const anchor = onRight ? "end" : "start";
      group.append(svg("text", { x: at, y: line, "text-anchor": anchor, class: shown ? "" : "crowded" }, label));
    }
    node.append(group);
  }
  node.onclick = () => {
    node.parentNode.classList.toggle("large");
    node.scrollIntoView({ block: "nearest" });
  };
  return node;
}

function showWorst() {
  $("#worst").hidden = report.worst_images.length === 0;
  $("#worst h2").textContent = `Worst ${data.unit}s`;
  const [headline] = Object.keys(report.metrics);
  $("#worst .note").textContent = !best ? `The lowest ${headline}, with each scored alone.` : "The most mistakes at the best threshold. " +
    (data.gallery ? "Click to enlarge, or point at a box." : report.errors ? "Pass --images to see them." : "");
  report.worst_images.forEach((image, i) => {
    const name = image.file_name || `${data.unit} ${image.id}`;
    const caption = html("figcaption", { class: "note" }, html("b", { title: name }, name),
                         best ? `${whole(image.false_positives)} wrong, ${whole(image.false_negatives)} missed`
                              : `${headline} ${fixed(image[headline])}`);
    $(".gallery").append(html("figure", {}, data.gallery?.[i] ? pictureOf(data.gallery[i], name) : "", caption));
  });
  $(".layers").hidden = !data.gallery;
  $(".layers").onchange = ({ target }) => $(".gallery").classList.toggle(`no-${target.name}`, !target.checked);
}

showHeadline();
showErrors(null);
showCurves(null);
showThreshold();
showClasses();
showConfusions();
showWorst();
