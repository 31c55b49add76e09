// Which rows the filters select, and what each is called.
const FALSE_POSITIVES = [CLASS, LOCATION, BOTH, DUPLICATE, BACKGROUND];
const KINDS = new Map([
  ["all", "All mistakes", "false positives and false negatives", [...FALSE_POSITIVES, MISSED, NEARLY]],
  ["false_positive", "False positives", "wrong detections of any kind", FALSE_POSITIVES],
  ["class", "Wrong class", "right place", [CLASS]],
  ["location", "Poor location", "right class", [LOCATION]],
  ["both", "Both", "class and place", [BOTH]],
  ["duplicate", "Duplicate", "found already", [DUPLICATE]],
  ["background", "Background", "nothing there", [BACKGROUND]],
  ["false_negative", "False negatives", "objects without a right detection", [MISSED, NEARLY]],
  ["missed", "Missed", "nothing near it", [MISSED]],
  ["nearly", "Nearly found", "by a detection with the wrong class or place", [NEARLY]],
  ["hit", "Right", "true positives", [HIT]],
  ["broke", "B broke", "mistakes of B alone", [LOST, NEW_FALSE]],
  ["lost", "Lost object", "found by A and not by B", [LOST]],
  ["new_false_positive", "New false positive", "in B and not in A", [NEW_FALSE]],
  ["fixed", "B fixed", "mistakes of A alone", [GAINED, GONE_FALSE]],
  ["gained", "Gained object", "found by B and not by A", [GAINED]],
  ["removed_false_positive", "Removed false positive", "in A and not in B", [GONE_FALSE]],
].map(([key, title, meaning, outcomes]) => [key, { key, title, meaning, outcomes }]));
const OUTCOME_KINDS = new Map(
  [...KINDS.values()].filter((kind) => kind.outcomes.length === 1).map((kind) => [kind.outcomes[0], kind]));

const isChange = (outcome) => outcome >= LOST;
const chosenKind = () => KINDS.get(view.get("kind")) ?? KINDS.get("all");
const lowestScore = () => (view.get("min_score") === "any" ? -Infinity : viewNumber("min_score", best?.threshold ?? -Infinity));

// The place of a filter's value among `names`: -1 without the filter, and past the end if it is not there.
function chosenIn(filter, names) {
  const at = view.has(filter) ? names.indexOf(view.get(filter)) : -1;
  return view.has(filter) && at < 0 ? names.length : at;
}

// An object's score is that of the detection that hit it, and NaN without one.
function outcomeOf(row, lowest) {
  if (rows.kind[row] !== OBJECT) return rows.kind[row];
  if (rows.score[row] >= lowest) return FOUND;
  return rows.near_score[row - rows.first_object] >= lowest ? NEARLY : MISSED;
}

// The chosen rows in order with their outcomes, the count of each outcome under the other filters, and how
// many more rows a lower score would add.
function selectRows() {
  const { image, kind, score, iou, size, object, class: classOf, slice, paired, first_object: firstObject } = rows;
  const [wantedClass, wantedTruth] = ["class", "truth"].map((filter) => chosenIn(filter, rows.class_names));
  const wantedSlice = chosenIn("slice", rows.slice_names);
  const wantedPaired = chosenIn("paired", ["no", "yes"]);
  const wantedImage = view.has("image") && rows.image_ids.map((id) => id === view.get("image")); // A volume has several.
  const [minScore, maxScore] = [lowestScore(), viewNumber("max_score", Infinity)].map(Math.fround);
  const [minSize, maxSize] = [viewNumber("min_size", 0), viewNumber("max_size", Infinity)];
  const [minIou, maxIou] = [viewNumber("min_iou", 0), viewNumber("max_iou", 1)].map((value) => Math.round(100 * value));
  const wanted = new Uint8Array(OUTCOME_COUNT);
  for (const outcome of chosenKind().outcomes) wanted[outcome] = 1;

  const passes = (row) =>
    (wantedClass < 0 || classOf[row] === wantedClass) &&
    size[row] >= minSize && size[row] < maxSize && iou[row] >= minIou && (iou[row] < maxIou || maxIou >= 100) &&
    (wantedSlice < 0 || slice[image[row]] === wantedSlice) &&
    (wantedPaired < 0 || paired[row] === wantedPaired) &&
    (!wantedImage || wantedImage[image[row]]) &&
    (wantedTruth < 0 || (object[row] > 0 && classOf[firstObject + object[row] - 1] === wantedTruth));
  const [chosen, outcomes] = [new Uint32Array(rows.count), new Uint8Array(rows.count)];
  const counts = new Uint32Array(OUTCOME_COUNT);
  let [length, below] = [0, 0];
  const take = (row, outcome) => {
    ++counts[outcome];
    if (!wanted[outcome]) return;
    chosen[length] = row;
    outcomes[length++] = outcome;
  };
  for (let row = 0; row < firstObject; ++row) {
    if (score[row] > maxScore || !passes(row)) continue;
    if (score[row] >= minScore) take(row, kind[row]);
    else below += wanted[kind[row]];
  }
  for (let row = firstObject; row < rows.first_rival && !ofPixels; ++row) {
    if (passes(row)) take(row, outcomeOf(row, minScore));
  }
  // Changes were found at each model's own best threshold, so only a score that the user gave limits them.
  const minChange = view.has("min_score") ? minScore : -Infinity;
  rows.change_row?.forEach((row, i) => {
    if (rows.change_score[i] >= minChange && rows.change_score[i] <= maxScore && passes(row))
      take(row, LOST + rows.change_kind[i]);
  });
  return { rows: chosen.subarray(0, length), outcomes: outcomes.subarray(0, length), counts, below };
}

const scoreText = (row) => rows.score[row].toFixed(2);
const labelOf = (row) => (isObject(row) ? classNameOf(row) : `${classNameOf(row)} ${scoreText(row)}`);

// One model's detection that comes closest to an object: its hit, or else its most confident attempt.
function attemptOn(object, byRival) {
  const attempts = rowsOfImage(rows.image[object]).filter((row) => objectOf(row) === object && isRival(row) === byRival);
  const near = (row) => rows.kind[row] === CLASS || rows.kind[row] === LOCATION;
  return attempts.find((row) => rows.kind[row] === HIT) ?? attempts.find(near) ?? null;
}

// What to say and draw of one selected row: a title, details, and the rows that stand out.
function describe(row, outcome) {
  const mistake = { row, outcome, title: labelOf(row), kind: OUTCOME_KINDS.get(outcome).title, detail: "", focus: [row] };
  const overlap = (own) => `${rows.measure} ${(rows.iou[own] / 100).toFixed(2)}`;
  if (!isObject(row)) {
    const object = objectOf(row);
    if (object === null) return { ...mistake, detail: "no label there" };
    if (ofPixels) {
      const all = pictureOf(row)?.maps.slice === undefined ? "image" : "volume";
      return { ...mistake, title: `${classNameOf(object)} taken for ${classNameOf(row)}`, kind: `${percent(rows.score[row])} of the ${all}` };
    }
    const other = rows.class[object] === rows.class[row] ? [] : [`labelled ${classNameOf(object)}`];
    return { ...mistake, focus: [row, object], detail: [...other, overlap(row)].join(",\n") };
  }
  const attempts = (isChange(outcome) ? [false, true] : [false]).map((byRival) => attemptOn(row, byRival));
  const says = (own) => {
    if (own === null) return "no detection";
    return rows.kind[own] === LOCATION ? overlap(own) : rows.kind[own] === CLASS ? labelOf(own) : `scored ${scoreText(own)}`;
  };
  const detail = isChange(outcome) ? `A: ${says(attempts[0])},\nB: ${says(attempts[1])}` : says(attempts[0]);
  return { ...mistake, detail, focus: [row, ...attempts.filter((own) => own !== null)] };
}
