// What the library wrote into the page. page_rows.h describes the rows, and page_pictures.h the pictures.
const data = JSON.parse($("#data").textContent);
$("#data").remove();
const report = data.report;
const best = report.best_f1;
const [headline] = Object.keys(report.metrics);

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

// The rows' kinds, as in RowKind. An OBJECT is MISSED, NEARLY or FOUND, depending on the score filter.
const [CLASS, LOCATION, BOTH, DUPLICATE, BACKGROUND, HIT, OBJECT, IGNORED] = Array(8).keys();
const [MISSED, NEARLY, FOUND, LOST, NEW_FALSE, GAINED, GONE_FALSE, OUTCOME_COUNT] = [8, 9, 10, 11, 12, 13, 14, 15];

function columnOf({ type, bytes }) {
  const text = atob(bytes);
  const raw = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) raw[i] = text.charCodeAt(i);
  return new { u1: Uint8Array, u2: Uint16Array, u4: Uint32Array, f4: Float32Array }[type](raw.buffer);
}

function readRows(written) {
  const rows = { ...written };
  for (const [name, column] of Object.entries(written.columns)) rows[name] = columnOf(column);
  written.columns = rows.columns = null;
  rows.count = rows.kind.length;
  rows.paired = new Uint8Array(rows.count);
  for (const row of rows.paired_rows) rows.paired[row] = 1;
  rows.shapes = new Map(written.shapes);
  rows.crops = new Map(written.crops);

  // Each image's rows, by a counting sort; and where each row's box is.
  rows.starts = new Uint32Array(rows.image_names.length + 1);
  rows.ofImages = new Uint32Array(rows.count);
  rows.boxAt = new Uint32Array(rows.count);
  const { image, starts, ofImages, boxAt, pictures } = rows;
  for (let row = 0, boxes = 0; row < image.length; ++row) {
    ++starts[image[row] + 1];
    if (pictures[image[row]]) boxAt[row] = 4 * boxes++;
  }
  for (let i = 1; i < starts.length; ++i) starts[i] += starts[i - 1];
  const next = starts.slice();
  for (let row = 0; row < image.length; ++row) ofImages[next[image[row]]++] = row;
  return rows;
}
const rows = data.rows && readRows(data.rows);
const ofPixels = Boolean(rows?.of_pixels); // The rows are regions of label maps.

const rowsOfImage = (image) => rows.ofImages.subarray(rows.starts[image], rows.starts[image + 1]);
const isObject = (row) => row >= rows.first_object && row < rows.first_rival;
const isRival = (row) => row >= rows.first_rival;
const objectOf = (row) => (rows.object[row] > 0 ? rows.first_object + rows.object[row] - 1 : null);
const classNameOf = (row) => rows.class_names[rows.class[row]];
const pictureOf = (row) => rows.pictures[rows.image[row]];

// x, y, width and height, in the picture's pixels.
function boxOf(row) {
  const { width, height } = pictureOf(row);
  const [left, top, right, bottom] = [width, height, width, height].map(
    (side, i) => (rows.box[rows.boxAt[row] + i] / 32768 - 0.5) * side);
  return [left, top, right - left, bottom - top];
}
