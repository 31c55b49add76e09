// Draws the report.
showHeadline();
showAgainst();
showThreshold();
showSlices();
showClasses();
showConfusions();
showMatrix();
showCalibration();
showWorst();
viewListeners.push(() => {
  const chosen = classes.find((own) => own.best && own.name === view.get("class"));
  showErrors(chosen);
  showCurves(chosen);
});
if (rows) {
  showMistakes();
  prepareViewer();
}
announceView();
if (rows && String(view) !== "") $("#mistakes").scrollIntoView();
