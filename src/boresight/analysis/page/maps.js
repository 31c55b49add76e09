// Draws label maps: a colour for each class, a line round each segment, and the pixels of one mistake.
// Colours go round the picture's own classes, for a hundred classes cannot all be told apart.
function colourOf({ maps }, index) {
  maps.classes ??= [...new Set([...maps.truth.classes, ...maps.predicted.classes])].filter((own) => own !== null).sort((a, b) => a - b);
  const place = maps.classes.indexOf(index);
  return `hsl(${210 + (360 * place) / maps.classes.length} 70% ${place % 2 === 0 ? 42 : 64}%)`;
}

// Each pixel's segment, from runs of a length and a segment.
function segmentsOf(map) {
  if (map.pixels) return map.pixels;
  const [lengths, segments] = [map.lengths, map.segments].map(columnOf);
  map.pixels = new Uint32Array(lengths.reduce((sum, length) => sum + length, 0));
  for (let run = 0, at = 0; run < lengths.length; ++run) map.pixels.fill(segments[run], at, (at += lengths[run]));
  return map.pixels;
}

// For a function from a pixel to a number: a path that fills each number's pixels, and one along all borders.
function tracePixels({ columns, lines }, valueAt) {
  const areas = new Map();
  let borders = "";
  for (let y = 0; y < lines; ++y) {
    for (let x = 0, start = 0; x < columns; ++x) {
      const at = y * columns + x;
      const value = valueAt(at);
      if (y > 0 && valueAt(at - columns) !== value) borders += `M${x} ${y}h1`;
      if (x + 1 < columns && valueAt(at + 1) === value) continue;
      if (x + 1 < columns) borders += `M${x + 1} ${y}v1`;
      areas.set(value, `${areas.get(value) ?? ""}M${start} ${y}H${x + 1}v1H${start}z`);
      start = x + 1;
    }
  }
  return { areas, borders };
}

const mapGroup = ({ width, height, maps }, name, ...children) =>
  svg("g", { class: name, transform: `scale(${width / maps.columns} ${height / maps.lines})` }, ...children);

// `side` is "truth" or "predicted". A segment without a class is left clear.
function labelMapOf(picture, side) {
  const map = picture.maps[side];
  const pixels = segmentsOf(map);
  const { areas, borders } = (map.traced ??= tracePixels(picture.maps, (at) => pixels[at]));
  const paths = [...areas].filter(([segment]) => map.classes[segment] !== null).map(([segment, d]) =>
    svg("path", { d, fill: colourOf(picture, map.classes[segment]) }, svg("title", {}, rows.class_names[map.classes[segment]])));
  const group = mapGroup(picture, "map", ...paths, svg("path", { class: "borders", d: borders }));
  group.classList.toggle("alone", !(picture.link || picture.jpeg));
  return group;
}

function wrongPixelsOf(row) {
  const picture = pictureOf(row);
  const { truth, predicted } = picture.maps;
  const [truePixels, predictedPixels] = [truth, predicted].map(segmentsOf);
  const [trueClass, predictedClass] = [rows.class[objectOf(row)], rows.class[row]];
  const { areas, borders } = tracePixels(picture.maps, (at) =>
    truth.classes[truePixels[at]] === trueClass && predicted.classes[predictedPixels[at]] === predictedClass);
  return mapGroup(picture, "region wrong", svg("path", { class: "area", d: areas.get(true) ?? "" }),
                  svg("path", { class: "halo", d: borders }), svg("path", { class: "edge", d: borders }));
}

// The classes in one of a picture's maps, with their colours.
function mapLegendOf(picture, side) {
  const used = new Set(picture.maps[side].classes.filter((index) => index !== null));
  return [...used].map((index) => html("span", {}, html("i", { style: `background: ${colourOf(picture, index)}` }), rows.class_names[index]));
}
