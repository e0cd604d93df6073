
// A page's samples, as a grid of tiles or as a table.

const MOST_STAGES = 3;
const isNumeric = (column) => column.isField && column.type !== "string";

// The text that says most about a sample, besides its class and its name.
function captionOf(sample) {
  const isSaidElsewhere = /^(annotations|split|json|cls|(.*_)?(class|file)_name)$/;
  const texts = view.pageColumns.filter(
    (column) =>
      ["string", "bytes"].includes(column.type) &&
      column.isStored &&
      column.name !== view.classColumn &&
      !isSaidElsewhere.test(column.name) &&
      sample.values.get(column.name)?.text &&
      !isPlayable(sample.values.get(column.name)),
  );
  const best = texts.find((column) => /caption|text|txt|sentence|prompt/i.test(column.name));
  return sample.values.get((best ?? texts[0])?.name);
}

// For a sample that has nothing to see or hear.
function blankStage(sample) {
  const values = [...sample.values.values()];
  const damaged = values.find((value) => value?.damage);
  const file = values.find((value) => value?.kind);
  const text = captionOf(sample);
  let content = placeholder("", "no picture");
  if (damaged) content = placeholder("damaged", "", "bad");
  else if (file && file.text === undefined) content = placeholder(file.kind, sizeText(file.size));
  else if (text) content = element("p", { className: "prose", dir: "auto" }, textOf(text));
  return element("div", { className: "stage" }, content);
}

// Why the sample is at this place. Under @repeated, those that belong together share a colour.
function keyLine({ key }) {
  if (!key || view.keyColumn === view.classColumn) return null;
  const text = `${view.keyColumn.split(".").at(-1)} ${textOf(key)}`;
  const line = element("div", { className: "key", title: text }, text);
  if (view.steps.includes(`@repeated=${view.keyColumn}`))
    tinted(line, key.text).classList.add("group-key");
  return line;
}

function tile(sample) {
  const stages = playableColumns(sample)
    .slice(0, MOST_STAGES)
    .map((column) => stage(sample, column));
  const caption = stages.length > 0 && captionOf(sample);
  return element(
    "figure",
    { className: "tile", title: sample.values.get("file_name")?.text ?? "" },
    element("div", { className: "stages" }, ...(stages.length > 0 ? stages : [blankStage(sample)])),
    element(
      "figcaption",
      {},
      element("div", { className: "line" }, classChip(sample), nameLink(sample)),
      caption && element("p", { dir: "auto" }, textOf(caption)),
      keyLine(sample),
    ),
    markButton(sample),
  );
}

function nameLink(sample) {
  return element("a", { className: "name", href: placeUrl(sample.position) }, sample.name);
}

function tableCell(sample, column) {
  const value = sample.values.get(column.name);
  if (isPlayable(value)) return element("td", {}, stage(sample, column.name));
  const chip = column.name === view.classColumn && !isNumeric(column) && classChip(sample);
  const isLong = value?.text?.length > 60;
  const className = isNumeric(column) ? "number" : isLong ? "long" : "";
  return element("td", { className }, chip || words(value));
}

function tableRow(sample) {
  const head = element("div", { className: "line" }, markButton(sample), nameLink(sample));
  const cells = view.pageColumns.map((column) => tableCell(sample, column));
  return element("tr", {}, element("th", { scope: "row" }, head), ...cells);
}

function tableHeading(column) {
  const isRising = view.steps.at(-1) === `@sort=${column.name}`;
  const step = column.isField && `@sort=${isRising ? "-" : ""}${column.name}`;
  const link = stepLink(step, { title: step || "" }, column.name, isRising && " ↑");
  const className = isNumeric(column) ? "number" : "";
  return element("th", { scope: "col", className }, link, element("small", {}, column.type));
}

function table(rows) {
  const headings = [element("th", {}, "sample"), ...view.pageColumns.map(tableHeading)];
  const more = view.columns.length - view.pageColumns.length;
  return element(
    "div",
    { className: "sheet" },
    element(
      "table",
      {},
      element("thead", {}, element("tr", {}, ...headings)),
      element("tbody", {}, ...rows),
    ),
    more > 0 && message(`Open a sample for its ${countText(more, "other column")}.`),
  );
}

// Gives each sample its `node`.
function listing(samples, asTable) {
  for (const sample of samples) {
    sample.node = asTable ? tableRow(sample) : tile(sample);
    sample.node.dataset.name = sample.name;
    sample.node.onclick = (event) => {
      if (event.target.closest("a, button, audio, video") || String(getSelection())) return;
      location.hash = placeUrl(sample.position);
    };
  }
  const nodes = samples.map((sample) => sample.node);
  return asTable ? table(nodes) : element("div", { className: "grid" }, ...nodes);
}
