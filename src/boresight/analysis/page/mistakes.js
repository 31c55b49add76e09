// The filters' controls, and the grid of crops.
const CARDS_AT_A_TIME = 24;
let selection = null; // What selectRows gave, and `listed`: the places in it that the grid shows.

const mistakeAt = (place) => describe(selection.rows[place], selection.outcomes[place]);

function cardOf(place) {
  const mistake = mistakeAt(place);
  const { row, title, kind, detail } = mistake;
  const [picture, name] = [pictureOf(row), rows.image_names[rows.image[row]]];
  const card = html("figure", { class: "crop", "data-row": row, title: name },
                    html("figcaption", {}, html("b", {}, title), html("span", {}, kind), html("small", {}, detail)));
  if (!picture) return fill(card, { class: "crop bare" }, [html("small", {}, name)]);
  const region = rows.crops.get(row)?.region ?? regionAround(row);
  // The inner element clips the shapes to the region.
  const inner = svg("svg", { viewBox: region.join(" "), width: region[2], height: region[3] },
                    ...pixelsOf(picture, row, true), ...(ofPixels ? [labelMapOf(picture, "truth")] : []), ...focusShapesOf(mistake));
  card.prepend(svg("svg", { viewBox: `0 0 ${region[2]} ${region[3]}`, role: "img", "aria-label": title }, inner),
               html("em", {}, String(place + 1)));
  return clickable(card, () => changeView({ open: row }));
}

function extendGrid() {
  const grid = $("#grid");
  const next = selection.listed.subarray(grid.children.length, grid.children.length + CARDS_AT_A_TIME);
  grid.append(...Array.from(next, cardOf));
  $("#more").hidden = grid.children.length === selection.listed.length;
}

function showKindCounts() {
  for (const button of document.querySelectorAll("#kinds button")) {
    const kind = KINDS.get(button.name);
    button.lastChild.textContent = whole(kind.outcomes.reduce((sum, outcome) => sum + selection.counts[outcome], 0));
    button.setAttribute("aria-pressed", kind === chosenKind());
    // On a phone they stand in one row, which scrolls.
    if (kind === chosenKind()) $("#kinds").scrollLeft = button.offsetLeft - $("#kinds").clientWidth / 3;
  }
}

function showTally() {
  const { rows: chosen, listed, below } = selection;
  const link = (text, changes) => html("button", { class: "link", onclick: () => changeView(changes) }, text);
  const bySize = ofPixels || chosenKind().outcomes.every((outcome) => outcome === MISSED || outcome === NEARLY);
  const order = bySize ? "the largest first" : "the most confident first";
  const parts = [html("b", {}, chosen.length === 0 ? "Nothing fits these filters" : `${whole(chosen.length)}, ${order}`), ". "];
  if (!rows.pictures.some(Boolean)) {
    parts.push(chosen.length > 0 ? "Pass --images to see them. " : "");
  } else if (listed.length < chosen.length) {
    parts.push(`The page has pictures of ${whole(listed.length)}${rows.linked ? "" : "; --link-images reaches every one"}. `,
               link("List the others too", { list: "all" }), " ");
  } else if (view.has("list")) {
    parts.push(link("List only those with pictures", { list: null }), " ");
  }
  if (below > 0) parts.push(link(`Add ${whole(below)} with a lower score`, { min_score: "any" }));
  $("#tally").replaceChildren(...parts);
}

function showFilterValues() {
  for (const input of document.querySelectorAll("#filters [name]")) {
    const isDefault = input.name === "min_score" && !view.has("min_score") && !isChange(chosenKind().outcomes[0]);
    const value = isDefault ? String(best?.threshold ?? "") : view.get(input.name) ?? "";
    if (input.tagName === "SELECT") input.selectedIndex = view.has(input.name) ? [...input.options].findLastIndex((o) => o.value === value) : 0;
    else if (input !== document.activeElement) input.value = value === "any" ? "" : value;
  }
  const image = chosenIn("image", rows.image_ids);
  const tags = [["truth", `labelled ${view.get("truth")}`], ["paired", "one cell of the matrix"],
                ["image", rows.image_names[image] ?? view.get("image")]];
  $("#tags").replaceChildren(...tags.filter(([name]) => view.has(name)).map(([name, text]) =>
    html("button", { title: "Remove this filter", onclick: () => changeView({ [name]: null }) }, `${text} \u00d7`)));
}

function refreshMistakes() {
  const filters = new URLSearchParams(view);
  filters.delete("open");
  if (selection?.filters === String(filters)) return;
  selection = { ...selectRows(), filters: String(filters) };
  const listsAll = view.has("list") || !rows.pictures.some(Boolean);
  const listed = new Uint32Array(selection.rows.length);
  let length = 0;
  for (let place = 0; place < listed.length; ++place) {
    if (listsAll || pictureOf(selection.rows[place])) listed[length++] = place;
  }
  selection.listed = listed.subarray(0, length);
  showFilterValues();
  showKindCounts();
  showTally();
  $("#grid").replaceChildren();
  extendGrid();
}

function showMistakes() {
  const groups = ofPixels ? [] : [["all"], ["false_positive", "class", "location", "both", "duplicate", "background"],
                                  ["false_negative", "missed", "nearly"], ["hit"]];
  if (rows.change_row) groups.push(["broke", "lost", "new_false_positive"], ["fixed", "gained", "removed_false_positive"]);
  const buttonOf = ({ key, title, meaning }) =>
    html("button", { name: key, title: meaning, onclick: () => changeView({ kind: key === "all" ? null : key }) }, title, html("span"));
  $("#kinds").append(...groups.map((keys) => html("div", {}, ...keys.map((key) => buttonOf(KINDS.get(key))))));

  const offer = (name, names) => {
    const select = $(`#filters [name=${name}]`);
    select.append(...names.toSorted(alphabet.compare).map((own) => html("option", { value: own }, own)));
    select.parentNode.hidden = names.length < 2;
    select.onchange = () => changeView({ [name]: select.selectedIndex === 0 ? null : select.value });
  };
  offer("class", rows.class_names);
  offer("slice", rows.slice_names);
  for (const input of document.querySelectorAll("#filters input")) {
    const empty = input.name === "min_score" ? "any" : null;
    input.oninput = () => changeView({ [input.name]: input.value || empty }, { replace: true });
  }
  $("#score-range span").textContent = ofPixels ? "Share of the image" : "Score";
  $("#size-range span").textContent = `Size in ${rows.size_unit}`;
  $("#iou-range span").textContent = rows.measure;
  $("#iou-range").hidden = ofPixels;
  $("#mistakes .layers").hidden = ofPixels || !rows.pictures.some(Boolean);
  $("#mistakes .layers .rival").parentNode.hidden = !rows.change_row;
  if (ofPixels) $("#mistakes h2").append(html("span", { class: "scope" }, "outlined in white on the true map"));
  $("#reset").onclick = () => changeView(Object.fromEntries([...view.keys()].map((name) => [name, null])));
  $("#more").onclick = extendGrid;
  $("#mistakes").hidden = false;
  viewListeners.push(refreshMistakes);
}
