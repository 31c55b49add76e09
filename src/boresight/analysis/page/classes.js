// The table of classes.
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
  let [order, sign, listed] = [columns.find((column) => column.bar), 1, []];

  const mark = (row) => row.classList.toggle("chosen", row.cells[0].title === view.get("class"));
  viewListeners.push(() => [...body.rows].forEach(mark));
  const rowOf = (own) => {
    const cells = columns.map(({ value, show, bar: hasBar }) =>
      html("td", {}, hasBar && value(own) != null ? bar(value(own)) : "", show(value(own))));
    cells[0].title = own.name;
    const row = html("tr", {}, ...cells);
    mark(row);
    if (rows) return clickable(row, () => browse({ class: own.name }));
    return own.best ? clickable(row, () => changeView({ class: view.get("class") === own.name ? null : own.name })) : row;
  };
  const extend = (count) => body.append(...listed.slice(body.rows.length, body.rows.length + count).map(rowOf));
  const compare = (first, second) => {
    const [a, b] = [order.value(first), order.value(second)];
    if (a == null || b == null) return (a == null) - (b == null);  // Undefined comes last, either way.
    return sign * (typeof a === "string" ? alphabet.compare(a, b) : a - b);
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
      `Click a heading to sort${rows ? ", or a row for its mistakes" : best ? ", or a row for its own curves" : ""}.`;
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
