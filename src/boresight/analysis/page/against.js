// The comparison with a second model.
const intervalText = (interval, show) => (interval ? interval.map(show).join(" to ") : NOTHING);

function showAgainst() {
  const { against } = report;
  if (!against) return;
  $("#against h2").textContent = `A: ${data.results}${DOT}B: ${data.rival}`;
  fill($("#verdict"), { class: against.verdict }, [against.summary]);
  const rowOf = (name, { a, b, difference, interval, verdict }) =>
    html("tr", {}, html("td", { title: name }, name), html("td", { class: verdict }, signed(difference)),
         ...[metric(a), metric(b), intervalText(interval, signed), verdict].map((text) => html("td", {}, text)));
  for (const [name, verdict] of Object.entries(against.verdicts)) {
    const own = Object.fromEntries(["a", "b", "difference", "interval"].map((key) => [key, against[key][name]]));
    $("#metric-changes tbody").append(rowOf(name, { ...own, verdict }));
  }
  for (const own of against.classes) {
    const row = $("#class-changes tbody").appendChild(rowOf(own.name, own));
    if (rows?.change_row) clickable(row, () => browse({ kind: own.difference < 0 ? "broke" : "fixed", class: own.name }));
  }
  $("#class-changes").hidden = against.classes.length === 0;
  $("#class-changes th").textContent = `${against.class_measure} by class`;
  for (const [key, count] of Object.entries(against.changes ?? {})) {
    const onclick = () => browse({ ...NO_RANGES, kind: key });
    $("#changes").append(html("button", { name: key, class: key === "lost" || key === "new_false_positive" ? "worse" : "better", onclick },
                              html("b", {}, whole(count)), `${KINDS.get(key).title.toLowerCase()}${count === 1 ? "" : "s"}`));
  }
  $("#against .note").textContent =
    (against.changes ? `Counted at each model's best threshold: ${brief(against.thresholds.a)} for A, ${brief(against.thresholds.b)} for B. ` : "") +
    "The rest of this page describes A.";
  $("#against").hidden = false;
}
