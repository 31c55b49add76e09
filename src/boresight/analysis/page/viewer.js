// One mistake in its whole image, with zoom and the keyboard.
const viewer = { node: $("#viewer"), stage: $("#stage"), at: -1, mistake: null, second: false, x: 0, y: 0, scale: 1 };

const stageSize = () => [viewer.stage.clientWidth, viewer.stage.clientHeight];
const scaleToFit = (width, height) => Math.min(stageSize()[0] / width, stageSize()[1] / height);

// Labels are placed on the screen, in order of importance. One that finds no free place is left out.
function placeLabels(pointedAt = null) {
  const layer = $("#labels");
  layer.replaceChildren();
  if (ofPixels) return;
  const [width, height] = stageSize();
  const shapes = (selector) => [...viewer.stage.querySelectorAll(selector)];
  const others = $("#viewer [name=label]").checked ? shapes(".shape:not(.focus):is(.wrong, .missed)") : [];
  const placed = [];
  for (const shape of new Set([...shapes(".focus").reverse(), pointedAt, ...others.reverse().slice(0, 60)])) {
    if (!shape || getComputedStyle(shape).display === "none") continue;
    const row = Number(shape.dataset.row);
    const [x, y, w, h] = boxOf(row).map((value, i) => (value - ([viewer.x, viewer.y][i] ?? 0)) * viewer.scale);
    if (x > width || y > height || x + w < 0 || y + h < 0) continue;
    const source = isObject(row) ? "label: " : report.against ? (isRival(row) ? "B: " : "A: ") : "";
    const label = layer.appendChild(html("span", { class: shape.getAttribute("class") }, html("b", {}, source + labelOf(row))));
    const [across, down] = [Math.ceil(label.getBoundingClientRect().width), label.offsetHeight + 1];
    // An object's label goes below and a detection's above, as the two often share a box.
    const tops = isObject(row) ? [y + h + 2, y - down - 2] : [y - down - 2, y + h + 2];
    if (shape.matches(".focus") || shape === pointedAt) tops.push(y - 2 * down - 2, y + h + down + 2, y + down, y + 2 * down, y + 3 * down);
    const left = clamp(x, 0, width - across);
    const top = tops.map((wanted) => clamp(wanted, 0, height - down)).find((wanted) =>
      placed.every((o) => o.left + o.across <= left || left + across <= o.left || Math.abs(o.top - wanted) >= Math.max(down, o.down)));
    if (top === undefined) {
      label.remove();
      continue;
    }
    placed.push({ left, top, across, down });
    label.style.translate = `${left}px ${top}px`;
  }
}

// Puts the picture's point (x, y) at the stage's top left corner, as far as the picture stays in view.
function moveTo(x, y, scale) {
  const { width, height } = pictureOf(viewer.mistake.row);
  const [across, down] = stageSize().map((side) => side / scale);
  const inView = (start, shown, extent) => (shown >= extent ? (extent - shown) / 2 : clamp(start, 0, extent - shown));
  Object.assign(viewer, { x: inView(x, across, width), y: inView(y, down, height), scale });
  $("#stage > svg").setAttribute("viewBox", `${viewer.x} ${viewer.y} ${across} ${down}`);
  placeLabels();
}

function limitedScale(scale) {
  const { width, height } = pictureOf(viewer.mistake.row);
  return Math.max(Math.min(scale, 24), scaleToFit(width, height));
}

// The stage's point (left, top) stays where it is.
function zoomBy(factor, [left, top] = stageSize().map((side) => side / 2)) {
  const scale = limitedScale(viewer.scale * factor);
  moveTo(viewer.x + left / viewer.scale - left / scale, viewer.y + top / viewer.scale - top / scale, scale);
}

function zoomToMistake() {
  const [x, y, w, h] = regionAround(viewer.mistake.row);
  const scale = limitedScale(scaleToFit(w, h) / 1.3);
  moveTo(x + (w - stageSize()[0] / scale) / 2, y + (h - stageSize()[1] / scale) / 2, scale);
}
const zoomToWhole = () => moveTo(0, 0, limitedScale(0));

function drawScene() {
  const { mistake, second } = viewer;
  const [image, picture] = [rows.image[mistake.row], pictureOf(mistake.row)];
  const side = second ? "predicted" : "truth";
  const threshold = second && !ofPixels ? report.against.thresholds.b : lowestScore();
  // Everything but the mistake's surroundings is dimmed.
  const [x, y, w, h] = regionAround(mistake.row);
  const shade = svg("path", { class: "shade", d: `M0 0H${picture.width}V${picture.height}H0zM${x} ${y}h${w}v${h}h${-w}z` });
  $("#stage > svg").replaceChildren(
    ...pixelsOf(picture, mistake.row),
    ...(ofPixels ? [labelMapOf(picture, side)] : [shade, ...sceneOf(image, second, threshold, mistake.focus)]),
    ...focusShapesOf(mistake));
  $("#map-legend").replaceChildren(...(ofPixels ? mapLegendOf(picture, side) : []));
  document.querySelectorAll("#sides button").forEach((button, i) => button.setAttribute("aria-pressed", i === Number(second)));
}

function showSide(second) {
  if ($("#sides").hidden) return;
  viewer.second = second;
  drawScene();
  placeLabels();
}

// The next place in the grid, forward or back, that has a picture. Undefined at the end.
function neighbour(step) {
  for (let at = viewer.at + step; at >= 0 && at < selection.listed.length; at += step) {
    if (pictureOf(selection.rows[selection.listed[at]])) return selection.rows[selection.listed[at]];
  }
  return undefined;
}

function stepBy(step) {
  if (neighbour(step) !== undefined) changeView({ open: neighbour(step) }, { replace: true });
}

function refreshViewer() {
  const row = viewNumber("open", -1);
  viewer.at = row < 0 ? -1 : selection.listed.findIndex((place) => selection.rows[place] === row);
  if (viewer.at < 0 || !pictureOf(row)) return viewer.node.close();
  const place = selection.listed[viewer.at];
  const { title, kind, detail, outcome } = (viewer.mistake = mistakeAt(place));
  const { slice } = pictureOf(row).maps ?? {};
  if (!ofPixels) viewer.second = isChange(outcome);
  $("#viewer h2").textContent = [title, kind, detail].filter(Boolean).join(DOT);
  $("#viewer .note").textContent = [`${whole(place + 1)} of ${whole(selection.rows.length)}`, rows.image_names[rows.image[row]],
                                    ...(slice === undefined ? [] : [`slice ${slice}`]),
                                    ...(rows.only_boxes > 0 && !rows.shapes.has(row) ? ["drawn as its box, to keep the page small"] : [])].join(DOT);
  if (!viewer.node.open) viewer.node.showModal();
  viewer.stage.focus();
  $("#previous").disabled = neighbour(-1) === undefined;
  $("#next").disabled = neighbour(1) === undefined;
  drawScene();
  zoomToWhole();
}

// One pointer drags, and two pinch.
function followPointers() {
  const pointers = new Map();
  const pointOf = (event) => {
    const { left, top } = viewer.stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const release = (event) => pointers.delete(event.pointerId);
  fill(viewer.stage, {
    onpointerdown: (event) => pointers.set(event.pointerId, pointOf(event)),
    onpointerup: release,
    onpointerleave: release,
    onpointercancel: release,
    onpointerover: (event) => placeLabels(event.target.closest("g.shape")),
    onpointermove: (event) => {
      const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
      if (!before) return;
      pointers.set(event.pointerId, now);
      const other = [...pointers.values()].find((point) => point !== now);
      const reach = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
      if (other) zoomBy(reach(now) / reach(before), other);
      else moveTo(viewer.x - (now[0] - before[0]) / viewer.scale, viewer.y - (now[1] - before[1]) / viewer.scale, viewer.scale);
    },
    ondblclick: (event) => zoomBy(2, pointOf(event)),
    onwheel: (event) => {
      event.preventDefault();
      zoomBy(2 ** (-event.deltaY / 300), pointOf(event));
    },
  });
}

function prepareViewer() {
  const close = () => changeView({}, { replace: true });
  const panBy = (across, down) => moveTo(viewer.x + across / viewer.scale, viewer.y + down / viewer.scale, viewer.scale);
  const actions = [
    ["#previous", ["ArrowLeft"], () => stepBy(-1)],
    ["#next", ["ArrowRight"], () => stepBy(1)],
    ["#zoom-in", ["+", "="], () => zoomBy(1.5)],
    ["#zoom-out", ["-"], () => zoomBy(1 / 1.5)],
    ["#zoom-whole", ["0"], zoomToWhole],
    ["#zoom-mistake", ["z"], zoomToMistake],
    ["#close", ["Escape"], close],
    [null, ["t"], () => showSide(!viewer.second)],
    [null, ["l"], () => $("#viewer [name=label]").click()],
    [null, ["Shift ArrowLeft"], () => panBy(-80, 0)],
    [null, ["Shift ArrowRight"], () => panBy(80, 0)],
    [null, ["ArrowUp", "Shift ArrowUp"], () => panBy(0, -80)],
    [null, ["ArrowDown", "Shift ArrowDown"], () => panBy(0, 80)],
  ];
  for (const [button, , action] of actions) if (button) $(button).onclick = action;
  viewer.node.onkeydown = (event) => {
    const key = event.shiftKey && event.key.startsWith("Arrow") ? `Shift ${event.key}` : event.key;
    const [, , action] = actions.find(([, keys]) => keys.includes(key)) ?? [];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  viewer.node.oncancel = close;
  $("#sides").hidden = !ofPixels && !rows.change_row;
  $("#sides").append(...(ofPixels ? ["Truth", "Prediction"] : ["A", "B"]).map((name, i) =>
    html("button", { title: "Switch (T)", onclick: () => showSide(i === 1) }, name)));
  $("#viewer .layers").hidden = ofPixels;
  $("#viewer .layers").onchange = ({ target }) => {
    viewer.stage.classList.toggle(`no-${target.name}`, !target.checked);
    placeLabels();
  };
  addEventListener("resize", () => viewer.node.open && zoomBy(1));
  followPointers();
  viewListeners.push(refreshViewer);
}
