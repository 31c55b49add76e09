// The headline, and the worst images.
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

function worstPictureOf(image) {
  const picture = rows.pictures[image];
  const shapes = ofPixels ? [labelMapOf(picture, "predicted")] : sceneOf(image, false, best.threshold);
  const size = { width: picture.width, height: picture.height };
  const viewBox = `0 0 ${size.width} ${size.height}`;
  return svg("svg", { viewBox, role: "img", "aria-label": rows.image_names[image] }, svg("svg", size, ...pixelsOf(picture), ...shapes));
}

function showWorst() {
  $("#worst").hidden = report.worst_images.length === 0;
  $("#worst h2").textContent = `Worst ${data.unit}s`;
  $("#worst .note").textContent = (best ? "The most mistakes at the best threshold." : `The lowest ${headline}, with each scored alone.`) +
    (rows ? " Click one for its mistakes." : "");
  report.worst_images.forEach((worst, i) => {
    const name = worst.file_name || `${data.unit} ${worst.id}`;
    const caption = html("figcaption", { class: "note" }, html("b", { title: name }, name),
                         best ? `${whole(worst.false_positives)} wrong, ${whole(worst.false_negatives)} missed`
                              : `${headline} ${fixed(worst[headline])}`);
    const image = rows?.worst[i];
    const figure = html("figure", {}, rows?.pictures[image] ? worstPictureOf(image) : "", caption);
    $(".gallery").append(rows ? clickable(figure, () => browse({ image: rows.image_ids[image] })) : figure);
  });
}
