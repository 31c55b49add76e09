// The table of slices.
function showSlices() {
  const value = ([, slice]) => slice.metrics[headline] ?? Infinity;
  const slices = Object.entries(report.slices ?? {}).sort((a, b) => value(a) - value(b) || 0);
  if (slices.length === 0) return;
  const others = Object.keys(report.metrics).slice(1);
  const largest = Math.max(...slices.map(value).filter(Number.isFinite));
  const hasIntervals = slices.some(([, slice]) => slice.interval);
  const changes = byName(report.against?.slices);
  const titles = [data.by, "Images", headline, ...(hasIntervals ? ["Interval"] : []), ...(changes.size > 0 ? ["B \u2212 A"] : []), ...others];
  $("#slices thead tr").append(...titles.map((title) => html("th", { scope: "col" }, title)));
  for (const [name, { images, metrics, interval }] of slices) {
    const change = changes.get(name);
    const row = html("tr", {}, html("td", { title: name }, name), html("td", {}, whole(images)),
                     html("td", {}, bar(metrics[headline] / largest), metric(metrics[headline])),
                     hasIntervals ? html("td", {}, intervalText(interval?.[headline], fixed)) : "",
                     change ? html("td", { class: change.verdict }, signed(change.difference[headline])) : "",
                     ...others.map((other) => html("td", {}, metric(metrics[other]))));
    $("#slices tbody").append(rows ? clickable(row, () => browse({ slice: name })) : row);
    viewListeners.push(() => row.classList.toggle("chosen", view.get("slice") === name));
  }
  $("#slices .note").textContent = `Each is scored alone. The lowest ${headline} comes first.${rows ? " Click a row for its mistakes." : ""}`;
  $("#slices").hidden = false;
}
