// Draws pictures and shapes as SVG, in the picture's own pixels.
const COCO_LIMBS = [
  [0, 1, 3], [0, 2, 4], [9, 7, 5, 6, 8, 10], [15, 13, 11, 12, 14, 16], [5, 11], [6, 12],
].flatMap((chain) => chain.slice(1).map((joint, i) => [chain[i], joint]));

const jpegAddress = (jpeg) => `data:image/jpeg;base64,${jpeg}`;
const imageAt = (href, x, y, width, height) => svg("image", { href, x, y, width, height, preserveAspectRatio: "none" });

// The whole picture, if it has pixels, and over it the sharper crop of `row`, if there is one.
function pixelsOf(picture, row = null, cropAlone = false) {
  const crop = rows.crops.get(row);
  const layers = crop ? [imageAt(jpegAddress(crop.jpeg), ...crop.region)] : [];
  if ((crop && cropAlone) || !(picture.link || picture.jpeg)) return layers;
  const all = imageAt(picture.link ?? jpegAddress(picture.jpeg), 0, 0, picture.width, picture.height);
  all.onerror = () => ($("#unlinked").hidden = false);
  return [all, ...(crop?.is_sharper ? layers : [])];
}

// A square around a row and the object that it has misplaced, with a margin, as far inside the picture as it fits.
function regionAround(row) {
  const { width, height } = pictureOf(row);
  const boxes = (rows.kind[row] === LOCATION ? [row, objectOf(row)] : [row]).map(boxOf);
  const [x, y] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
  const [w, h] = [x, y].map((start, axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])) - start);
  const side = Math.max(1.4 * Math.max(w, h), 48);
  const span = (centre, extent) => [clamp(centre - side / 2, 0, Math.max(extent - side, 0)), Math.min(side, extent)];
  const [[left, across], [top, down]] = [span(x + w / 2, width), span(y + h / 2, height)];
  return [left, top, across, down];
}

function poseOf(points) {
  const at = (joint) => points[joint]?.join(" ");
  const limbs = points.length === 17 ? COCO_LIMBS.filter(([a, b]) => at(a) && at(b)) : [];
  return [
    svg("path", { class: "limbs", d: limbs.map(([a, b]) => `M${at(a)}L${at(b)}`).join("") }),
    svg("path", { class: "joints", d: points.filter(Boolean).map((point) => `M${point.join(" ")}h0`).join("") }),
  ];
}

// The name of a row's colour, which is also that of its layer.
function toneOf(row, lowest) {
  if (isObject(row)) return { [FOUND]: "found", [IGNORED]: "ignored" }[outcomeOf(row, lowest)] ?? "missed";
  return rows.kind[row] === HIT ? "hit" : "wrong";
}

// In a mistake that stands out, the label is always yellow, and B's detections are blue beside A's.
const focusToneOf = (row, { row: main }) =>
  isObject(row) ? "missed" : isRival(row) && isObject(main) ? "rival" : toneOf(row);

function shapeOf(row, tone, standsOut = false) {
  const { mask, outline, points } = rows.shapes.get(row) ?? {};
  const [x, y, width, height] = boxOf(row);
  const edge = () => (outline ? svg("polygon", { points: outline.join(" ") }) : svg("rect", { x, y, width, height }));
  const group = svg("g", { class: `shape ${tone} ${isObject(row) ? "object" : "detection"}`, "data-row": row });
  if (standsOut) group.classList.add("focus");
  if (mask || points) group.classList.add("filled");
  else if (standsOut) group.append(fill(edge(), { class: "halo" })); // So that it shows on any background.
  group.append(edge());
  if (mask) group.append(svg("path", { class: "mask", d: mask }));
  if (points) group.append(...poseOf(points));
  return group;
}

function focusShapesOf(mistake) {
  if (ofPixels) return [wrongPixelsOf(mistake.row)];
  return mistake.focus.toReversed().map((row) => shapeOf(row, focusToneOf(row, mistake), true));
}

// One model's rows of an image. Small ones come last, where they can be pointed at.
function sceneOf(image, byRival, threshold, except = []) {
  const lowest = Math.fround(threshold ?? Infinity);
  const own = [...rowsOfImage(image)].filter((row) => isObject(row) || (isRival(row) === byRival && rows.score[row] >= lowest));
  const taken = new Set(own.filter((row) => rows.kind[row] === HIT).map(objectOf));
  const tone = (row) => (rows.kind[row] === OBJECT ? (taken.has(row) ? "found" : "missed") : toneOf(row, lowest));
  return own.filter((row) => !except.includes(row)).sort((a, b) => rows.size[b] - rows.size[a])
    .map((row) => shapeOf(row, tone(row)));
}
