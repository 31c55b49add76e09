// The charts: errors, curves, the threshold and calibration.
function showErrors(chosen) {
  if (!report.errors) return;
  const errors = chosen?.errors ?? report.errors;
  const largest = Math.max(...Object.values(errors));
  const rowOf = ([key, lost]) => {
    const { title, meaning } = KINDS.get(key);
    const onclick = () => browse({ kind: key, class: chosen?.name ?? null });
    return html("button", { name: key, onclick }, html("span", {}, html("b", {}, title), html("small", {}, meaning)),
                bar(lost / largest), html("b", {}, `+${fixed(lost)}`));
  };
  $("#errors").hidden = false;
  $("#errors .scope").textContent = chosen?.name ?? "";
  $("#errors .note").textContent =
    `The gain at ${report.explained}${chosen ? "" : `, from ${fixed(data.base)},`} if one kind alone is fixed.`;
  $("#errors .body").replaceChildren(...Object.entries(errors).map(rowOf));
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
    fill(cursor, { x1: plot.x(point.threshold), x2: plot.x(point.threshold) });
    $("#threshold .readout").replaceChildren(
      html("b", {}, `${point === best ? "Best " : ""}F1 ${fixed(point.f1)} at ${brief(point.threshold)}`),
      `: precision ${fixed(point.precision)}, recall ${fixed(point.recall)}`,
      html("br"),
      `${whole(point.true_positives)} right, ${whole(point.false_positives)} wrong, ` +
        `${whole(point.false_negatives)} missed (${report.explained})`,
    );
  };
  const pointAt = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.node.getScreenCTM().inverse());
    const distance = (point) => Math.abs(plot.x(point.threshold) - at.x);
    return data.sweep.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  };
  plot.node.onpointermove = (event) => read(pointAt(event));
  if (rows) plot.node.onclick = (event) => changeView({ min_score: pointAt(event).threshold });
  plot.node.onpointerleave = () => read(best);
  read(best);
  $("#threshold").hidden = false;
  $("#threshold .legend").append(...legend(["F1", "Precision", "Recall"]));
  $("#threshold .body").append(plot.node);
}

function showCalibration() {
  const { error, bins } = report.calibration ?? {};
  if (!bins) return;
  const plot = chart("Precision against the score", "Score", 0, 1, 268);
  for (const { low, high, detections, mean_score: score, precision } of bins.filter((bin) => bin.detections > 0)) {
    const column = (name, top) =>
      svg("rect", { class: name, x: plot.x(low) + 1, width: plot.x(high) - plot.x(low) - 2, y: plot.y(top), height: plot.y(0) - plot.y(top) });
    const says = `${counted(detections, "detection")} with a mean score of ${fixed(score)}: ${percent(precision)} are right`;
    const bin = svg("g", { class: "bin series0" }, svg("title", {}, says), column("reach", 1), column("share", precision),
                    svg("text", { x: plot.x((low + high) / 2), y: Math.max(plot.y(Math.max(precision, score)) - 8, 14), "text-anchor": "middle" },
                        new Intl.NumberFormat("en", { notation: "compact" }).format(detections)));
    const range = { min_score: low, max_score: high < 1 ? high : null };
    plot.node.append(rows ? clickable(bin, () => browse({ kind: "false_positive", ...range })) : bin);
    plot.dot(2, score, precision);
  }
  plot.node.append(svg("line", { class: "cursor", x1: plot.x(0), y1: plot.y(0), x2: plot.x(1), y2: plot.y(1) }));
  $("#calibration").hidden = false;
  $("#calibration .note").append(html("b", {}, `Error (D-ECE) ${fixed(error)}. `),
    "The share of right detections at each score, under their number. Below the diagonal, the model is too sure.");
  $("#calibration .body").append(plot.node);
}
