
// Starts the page, and keeps it in step with its address: #page=2, or #at=130 for a large view.

// The page that is on the screen.
let shown = { page: 0, samples: [] };
let asTable;

const pageUrl = (page) => `#page=${page}`;
const placeUrl = (position) => `#at=${position + 1}`;
const pageCount = () => Math.max(1, Math.ceil(view.samples / view.pageSize));
const valuesByName = (columns, values) => new Map(columns.map(({ name }, i) => [name, values[i]]));

function wantedPlace() {
  const [, kind, number] = location.hash.match(/^#(page|at)=([1-9]\d*)$/) ?? [];
  if (kind !== "at" || number > view.samples) {
    return { page: kind === "page" ? Math.min(number, pageCount()) : 1 };
  }
  return { page: Math.ceil(number / view.pageSize), position: number - 1 };
}

function turnTo(page) {
  if (page >= 1 && page <= pageCount()) location.hash = pageUrl(page);
}

function pager(page) {
  const turn = (text, ariaLabel, to) => {
    const disabled = to < 1 || to > pageCount();
    return element("button", { ariaLabel, disabled, onclick: () => turnTo(to) }, text);
  };
  const input = element("input", { value: page, inputMode: "numeric", ariaLabel: "Page" });
  input.style.width = `${String(pageCount()).length + 3}ch`;
  input.onchange = () => turnTo(Math.min(parseInt(input.value, 10), pageCount()));
  const total = quiet(`of ${numberText(pageCount())}`);
  return [turn("←", "Previous page", page - 1), input, total, turn("→", "Next page", page + 1)];
}

function showSamples() {
  asTable ??= !shown.samples.some((sample) => playableColumns(sample).length > 0);
  const isEmpty = shown.samples.length === 0;
  byId("samples").replaceChildren(
    isEmpty ? message("No samples are in this view.") : listing(shown.samples, asTable),
  );
  byId("tools").hidden = isEmpty;
  byId("as-grid").ariaPressed = !asTable;
  byId("as-table").ariaPressed = byId("tile-size").hidden = asTable;
  showMarks();
}

async function showPlace() {
  const { page, position } = wantedPlace();
  const address = location.hash;
  if (page !== shown.page) {
    const data = await load(`page-${page}.js`).catch((error) => ({ error }));
    if (address !== location.hash) return;
    for (const nav of document.querySelectorAll(".pager"))
      nav.replaceChildren(...(pageCount() > 1 ? pager(page) : []));
    if (data.error) {
      closeViewer();
      shown = { page: 0, samples: [] };
      byId("samples").replaceChildren(message(data.error.message));
      return;
    }
    const samples = data.samples.map((sample, nth) => ({
      ...sample,
      position: (page - 1) * view.pageSize + nth,
      values: valuesByName(view.pageColumns, sample.values),
    }));
    const isFirst = byId("fields").childElementCount + byId("questions").childElementCount === 0;
    shown = { page, samples };
    showSamples();
    scrollTo(0, 0);
    if (isFirst && samples.length > 0) setUpSide(samples);
  }
  const sample = shown.samples.find((each) => each.position === position);
  if (sample) openViewer(sample);
  else closeViewer();
}

function showTrail() {
  const names = [view.set, ...view.steps];
  const crumbs = names.map((name, depth) => {
    const href = `${"../".repeat(names.length - depth)}gallery/index.html`;
    return depth === view.steps.length ? element("strong", {}, name) : element("a", { href }, name);
  });
  byId("trail").replaceChildren(...crumbs);
  byId("count").textContent = countText(view.samples, "sample");
  document.title = names.join(" / ");
  if (view.showsEdits) notify("With this mount's pending edits. Reload to see later ones.");
}

function notify(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = false;
}

async function takeSteps(event) {
  event.preventDefault();
  const input = byId("step");
  const steps = input.value.trim().split("/").filter(Boolean);
  if (steps.length === 0) return;
  input.readOnly = true;
  try {
    // Any other name could lead out of the views, to a stored file that would run as a script.
    if (!steps.every((step) => /^@|=/.test(step))) throw new Error();
    await load(`${galleryOf(...steps)}view.js`);
    location.href = `${galleryOf(...steps)}index.html`;
  } catch {
    notify(`There is no view ${input.value} here. README.txt lists the steps.`);
  }
  input.readOnly = false;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, audio, video")) return;
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (viewed && event.key.toLowerCase() === "x") markViewed();
  else if (viewed && by) moveViewer(by);
  else if (by && !asTable) turnTo(wantedPlace().page + by); // In a table, they scroll.
  else return;
  event.preventDefault();
}

function setUpTheme() {
  const root = document.documentElement;
  root.dataset.theme = storage.get("theme") ?? "";
  byId("theme").onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = other === system ? "" : other;
    storage.set("theme", root.dataset.theme || null);
  };
}

// Until the user chooses, the first picture to load says how large tiles are.
function setUpTileSize() {
  const slider = byId("tile-size");
  const key = `tiles ${view.setKey}`;
  const resize = (size) => {
    slider.value = size;
    byId("samples").style.setProperty("--tile", `${slider.value}px`);
  };
  const fit = ({ target }) => resize(storage.get(key) ?? (target.matches(".small") ? 112 : 224));
  resize(storage.get(key) ?? 224);
  byId("samples").addEventListener("picture", fit, { once: true });
  slider.oninput = () => {
    resize(slider.value);
    storage.set(key, slider.value);
  };
}

function setUpControls() {
  const chooseTable = (choice) => () => {
    asTable = choice;
    showSamples();
  };
  byId("as-grid").onclick = chooseTable(false);
  byId("as-table").onclick = chooseTable(true);
  byId("show-side").onclick = () => {
    byId("show-side").ariaExpanded = byId("side").classList.toggle("open");
  };
  addEventListener("keydown", onKey);
  addEventListener("hashchange", showPlace);
}

async function start() {
  setUpTheme();
  byId("step-form").onsubmit = takeSteps;
  try {
    view = await load("view.js");
  } catch (error) {
    byId("samples").replaceChildren(message(error.message));
    return;
  }
  const columns = new Map(view.columns.map((column) => [column.name, column]));
  view.pageColumns = view.pageColumns.map((name) => columns.get(name));
  showTrail();
  setUpTileSize();
  setUpControls();
  setUpViewer();
  setUpMarks();
  await showPlace();
}

addEventListener("DOMContentLoaded", start);
