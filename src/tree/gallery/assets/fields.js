
// The side panel: links that answer the usual questions, and each field's bars or histogram.

const FIRST_BARS = 12;
const MOST_FIELDS = 200;
const MOST_COUNTED_UNASKED = 8;
const MOST_SHUFFLED = 1e6;

const BOX_NAMES = "samples by box name";

const countedFields = new Map();

function bar(value, most, isClass) {
  const fill = element("i");
  fill.style.width = `${(100 * value.count) / most}%`;
  const track = element("div", {}, fill, words(value));
  const properties = { className: "bar", title: value.text };
  const row = stepLink(value.step, properties, track, element("b", {}, numberText(value.count)));
  return isClass ? tinted(row, value.text) : row;
}

function bars(name, data) {
  const most = Math.max(...data.bars.map(({ count }) => count), data.bins ? view.samples : 0);
  const isClass = name === view.classColumn || name === BOX_NAMES;
  const rows = (values) => values.map((value) => bar(value, most, isClass));
  const list = element("div", {}, ...rows(data.bars.slice(0, FIRST_BARS)));
  list.style.setProperty("--digits", numberText(most).length);
  const rest = data.bars.slice(FIRST_BARS);
  if (rest.length > 0) {
    const more = element("button", { className: "more" }, `${numberText(rest.length)} more`);
    more.onclick = () => more.replaceWith(...rows(rest));
    list.append(more);
  }
  return list;
}

// An axis has no room for all of a float's digits.
const shortNumber = (text) => (/^-?\d+$/.test(text) ? text : String(+Number(text).toPrecision(4)));

function histogram(bins) {
  const most = Math.max(...bins.map(({ count }) => count));
  const columns = bins.map(({ count, low, high, step }) => {
    if (count === 0) return element("span");
    const fill = element("i");
    fill.style.height = `${(100 * count) / most}%`;
    const title = `${low === high ? low : `${low} to ${high}`}: ${countText(count, "sample")}`;
    return stepLink(step, { title, ariaLabel: title }, fill);
  });
  const ends = [bins[0].low, bins.at(-1).high].map((end) => quiet(shortNumber(end)));
  return element(
    "div",
    {},
    element("div", { className: "histogram" }, ...columns),
    element("div", { className: "line" }, ...ends),
  );
}

function chart(name, data) {
  const notes = [
    data.distinct > FIRST_BARS && countText(data.distinct, "value"),
    data.absent > 0 && `${numberText(data.absent)} absent or damaged`,
  ].filter(Boolean);
  const note = notes.length > 0 && element("p", { className: "quiet" }, notes.join(" · "));
  const sorts = name !== BOX_NAMES && element(
    "p",
    { className: "sorts" },
    quiet("sort"),
    stepLink(`@sort=${name}`, { title: `@sort=${name}` }, "↑"),
    stepLink(`@sort=-${name}`, { title: `@sort=-${name}` }, "↓"),
  );
  const foot = element("div", { className: "line" }, note, sorts);
  return element("div", {}, data.bins && histogram(data.bins), bars(name, data), foot);
}

// A field is counted when it is first opened.
function fieldPanel(name) {
  const body = element("div");
  const panel = element("details", {}, element("summary", {}, name), body);
  panel.dataset.field = name;
  let counting = null;
  const count = async () => {
    body.replaceChildren(element("p", { className: "quiet" }, "Counting…"));
    try {
      const file = name === BOX_NAMES ? "box-names" : `field-${encodeURIComponent(name)}`;
      countedFields.set(name, await load(`${file}.js`));
      body.replaceChildren(chart(name, countedFields.get(name)));
    } catch (error) {
      body.replaceChildren(element("p", { className: "bad" }, error.message));
      counting = null;
    }
  };
  panel.count = () => (counting ??= count());
  panel.ontoggle = () => panel.open && panel.count();
  return panel;
}

// The bytes columns that hold files of these kinds, going by the samples.
function columnsOfKind(samples, kinds) {
  const has = (name) => samples.some((sample) => kinds.includes(sample.values.get(name)?.kind));
  return view.pageColumns.map(({ name }) => name).filter(has);
}

function questions(pictures, sounds, files) {
  const [picture, sound] = [pictures[0], sounds[0]];
  const file = picture ?? sound ?? files[0];
  const text = view.pageColumns.find(
    ({ name, type }) => type === "string" && /caption|text|sentence|prompt/i.test(name),
  );
  const seed = 1 + Math.floor(Math.random() * 999);
  const isRepeated = view.steps.at(-1) === `@repeated=${view.keyColumn}`;
  const links = [
    ["All but the first of each", isRepeated && `@beyond=${view.keyColumn}:1`],
    ["Shuffle", `${view.samples > MOST_SHUFFLED ? "@mix" : "@shuffle"}=${seed}`],
    ["A few per class", view.classColumn && `@per=${view.classColumn}:6`],
    ["Duplicates", file ? `@repeated=${file}.hash` : text && `@repeated=${text.name}`],
    ["Look-alikes", picture && `@repeated=${picture}.dhash`],
    ["Tiny first", picture ? `@sort=${picture}.width` : !sound && file && `@sort=${file}.size`],
    ["Short first", sound && `@sort=${sound}.seconds`],
    ["Broken", picture && `${picture}.dhash!=*`],
  ];
  return links
    .filter(([, step]) => step)
    .map(([label, step]) => stepLink(step, { title: step }, label));
}

async function setUpSide(samples) {
  const pictures = columnsOfKind(samples, [...PICTURES, "tif", "pbm", "pgm", "ppm"]);
  const sounds = columnsOfKind(samples, SOUNDS);
  const files = view.pageColumns.filter(({ type }) => type === "bytes").map(({ name }) => name);
  if (view.takesSteps) byId("questions").append(...questions(pictures, sounds, files));

  const rank = ({ name, isCheap }) => (name === view.classColumn ? 0 : isCheap ? 1 : 2);
  const fields = view.columns.filter(({ isField }) => isField).sort((a, b) => rank(a) - rank(b));
  if (view.boxNames) fields.unshift({ name: BOX_NAMES, ...view.boxNames });
  const computed = [...pictures, ...sounds, ...files].flatMap((name) => [
    ...(pictures.includes(name) ? [`${name}.width`, `${name}.height`] : []),
    ...(sounds.includes(name) ? [`${name}.seconds`] : []),
    `${name}.size`,
    `${name}.type`,
  ]);
  const stored = fields.slice(0, MOST_FIELDS).map(({ name }) => name);
  const isDull = (name) => /file_name$|^annotations$/.test(name);
  const names = new Set([...stored.filter((name) => !isDull(name)), ...computed, ...stored]);
  const panels = new Map([...names].map((name) => [name, fieldPanel(name)]));
  byId("fields").append(...panels.values());

  // Beside class_name, the bars of label would say the same again.
  const isEcho = (name) => name === "label" && view.classColumn === "class_name";
  const unasked = fields.filter(({ name, isCheap }) => isCheap && !isEcho(name));
  for (const { name } of unasked.slice(0, MOST_COUNTED_UNASKED)) {
    panels.get(name).open = true;
    await panels.get(name).count();
  }
}
