
// The large view of one sample.

let viewed = null;

function valueEntry(sample, column) {
  const value = sample.values.get(column.name);
  const parts = [];
  if (value?.damage) {
    parts.push(element("span", { className: "bad" }, value.damage));
  } else if (value?.step) {
    parts.push(stepLink(value.step, { title: "All samples with this value" }, words(value)));
  } else if (!value?.kind || value.text !== undefined) {
    parts.push(words(value));
  }
  const label = value?.kind ? fileText(value) : value?.cut && !value.shape && "The whole text";
  if (label) parts.push(element("div", {}, fileLink(sample, column.name, value, label)));
  const className = value?.text?.length > 120 ? "long" : "";
  return element(
    "div",
    { className },
    element("dt", { title: column.type }, column.name),
    element("dd", {}, ...parts),
  );
}

function showValues(sample, columns) {
  byId("viewer-values").replaceChildren(...columns.map((column) => valueEntry(sample, column)));
}

function showMedia(sample) {
  const stages = playableColumns(sample).map((name) => stage(sample, name, true));
  byId("viewer-media").replaceChildren(...stages);
}

// What the page knows shows at once. The whole values follow.
async function openViewer(sample) {
  viewed = sample;
  byId("viewer-title").textContent = sample.name;
  byId("viewer-place").textContent = [sample.position + 1, view.samples].map(numberText).join(" of ");
  byId("viewer-previous").disabled = sample.position === 0;
  byId("viewer-next").disabled = sample.position + 1 === view.samples;
  showMedia(sample);
  showValues(sample, view.pageColumns);
  showViewerMark();
  if (!byId("viewer").open) byId("viewer").showModal();
  try {
    const data = await load(`sample-${encodeURIComponent(sample.name)}.js`);
    if (viewed !== sample) return;
    const whole = { ...sample, values: valuesByName(view.columns, data.values) };
    if (playableColumns(whole).length !== playableColumns(sample).length) showMedia(whole);
    for (const [name, value] of data.measures) whole.values.set(name, value);
    const computed = data.measures.map(([name]) => ({ name, type: "computed" }));
    showValues(whole, [...view.columns, ...computed]);
  } catch (error) {
    if (viewed === sample) byId("viewer-values").append(message(error.message));
  }
}

function closeViewer() {
  const link = viewed?.node.querySelector(".name");
  viewed = null;
  byId("viewer").close();
  byId("viewer-media").replaceChildren();
  link?.focus();
}

function showViewerMark() {
  if (!viewed) return;
  const mark = markOf(viewed);
  const button = byId("viewer-mark");
  button.className = mark ? (isDrop(mark) ? "drop" : "relabel") : "";
  if (mark) button.textContent = isDrop(mark) ? "Marked to drop" : `Marked → ${mark.value}`;
  else if (isRelabelling) button.textContent = `Mark → ${byId("relabel-value").value}`;
  else button.textContent = "Mark to drop";
}

function markViewed() {
  const sample = viewed;
  // The field for the new value lies under the dialog.
  if (!markOf(sample) && !brush()) {
    leaveViewer();
    brush();
  } else {
    toggleMarks([sample]);
  }
}

// These replace the history's entry, so the back button does not retrace each sample.
function moveViewer(by) {
  const position = wantedPlace().position + by;
  if (position >= 0 && position < view.samples) location.replace(placeUrl(position));
}

function leaveViewer() {
  closeViewer();
  location.replace(pageUrl(shown.page));
}

function setUpViewer() {
  const dialog = byId("viewer");
  byId("viewer-previous").onclick = () => moveViewer(-1);
  byId("viewer-next").onclick = () => moveViewer(1);
  byId("viewer-close").onclick = leaveViewer;
  byId("viewer-mark").onclick = markViewed;
  dialog.onclick = (event) => event.target === dialog && leaveViewer();
  dialog.onclose = () => viewed && !dialog.open && leaveViewer();
}
