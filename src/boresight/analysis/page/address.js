// The filters. They live in the address after its "#", so that a view can be shared.
let view = new URLSearchParams(location.hash.slice(1));
const viewListeners = [];

function announceView() {
  for (const listener of viewListeners) listener();
}

// Null removes a filter. With `replace`, the browser's history gains no entry.
function changeView(changes, { replace = false } = {}) {
  for (const [name, value] of Object.entries({ open: null, ...changes })) {
    if (value === null) view.delete(name);
    else view.set(name, value);
  }
  announceView();
  location[replace ? "replace" : "assign"](`#${view}`);
}

// Shows only these mistakes. The ranges of score, size and IoU stay.
function browse(filters) {
  changeView({ kind: null, class: null, truth: null, paired: null, slice: null, image: null, ...filters });
  $("#mistakes").scrollIntoView({ block: "start" });
}

function viewNumber(name, fallback) {
  const value = Number.parseFloat(view.get(name));
  return Number.isNaN(value) ? fallback : value;
}

addEventListener("hashchange", () => {
  const next = new URLSearchParams(location.hash.slice(1));
  if (String(next) === String(view)) return;
  view = next;
  announceView();
});
