
// Shows values. A sample is {name, values, boxes}, where `values` maps a column's name to null if
// it is absent, and otherwise to some of {text, cut, shape, step, kind, size, thumbnail,
// damage}.

const PICTURES = ["jpg", "png", "gif", "webp", "bmp", "avif", "svg"];
const SOUNDS = ["wav", "flac", "ogg", "mp3", "m4a"];
const FILMS = ["mp4", "mov", "mkv"];
const SMALL_PICTURE = 96;

const isPlayable = (value) => [...PICTURES, ...SOUNDS, ...FILMS].includes(value?.kind);
const textOf = (value) => value.text + (value.cut ? "…" : "");

const freshUrl = (path) => `${path}?${view.setKey}-${view.version}-${view.editCount}`;

function fileUrl(sample, column, extension, steps = ".") {
  const path = `${encodeURIComponent(column)}/${encodeURIComponent(sample.name)}.${extension}`;
  return freshUrl(`../${steps}/columns/${path}`);
}

// A browser runs nothing in a file of these kinds. SVG and HTML are linked as plain text.
function fileLink(sample, column, value, text) {
  const isText = value.text !== undefined && !value.shape;
  if (!isText && !isPlayable(value)) return quiet(text);
  const href = fileUrl(sample, column, isText ? "txt" : value.kind);
  return element("a", { href, target: "_blank", rel: "noopener" }, text);
}

function placeholder(title, note, className = "") {
  return element("div", { className: `placeholder ${className}` }, element("b", {}, title), note);
}

function boxElement([x1, y1, x2, y2, name], width, height) {
  const box = element("div", { className: "box" }, name !== "" && element("span", {}, name));
  const percent = (part, whole) => `${(100 * part) / whole}%`;
  box.style.left = percent(Math.min(x1, x2), width);
  box.style.top = percent(Math.min(y1, y2), height);
  box.style.width = percent(Math.abs(x2 - x1), width);
  box.style.height = percent(Math.abs(y2 - y1), height);
  return tinted(box, name);
}

// The pixels of an SVG, which leave no address that "open image in new tab" could run.
function flattened(image, width, height) {
  const scale = 1024 / Math.max(width, height);
  const canvas = element("canvas", { width: width * scale, height: height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

function picture(sample, column, value, boxes, isLarge) {
  let thumbnail = !isLarge && value.thumbnail;
  const frame = element("div", { className: "frame" });
  const isSvg = value.kind === "svg";
  const image = element("img", { alt: `${column} of ${sample.name}`, decoding: "async" });
  if (!isSvg) frame.append(Object.assign(image, { loading: "lazy" }));
  image.onload = () => {
    const width = thumbnail?.width ?? (image.naturalWidth || 300);
    const height = thumbnail?.height ?? (image.naturalHeight || 150);
    frame.style.setProperty("--ratio", width / height);
    frame.classList.add("loaded");
    frame.classList.toggle("small", !isSvg && Math.max(width, height) <= SMALL_PICTURE);
    if (isSvg) frame.append(flattened(image, width, height));
    frame.append(...boxes.map((box) => boxElement(box, width, height)));
    frame.dispatchEvent(new Event("picture", { bubbles: true }));
  };
  const load = () => (image.src = fileUrl(sample, column, value.kind, thumbnail?.steps));
  image.onerror = () => {
    if (!thumbnail) return frame.replaceWith(placeholder(value.kind, "cannot be shown", "bad"));
    // A browser shows more than @resize takes, such as an animation.
    thumbnail = null;
    load();
  };
  load();
  return frame;
}

// The image that a column's mask is drawn over, if it is a mask and a browser shows that image.
function imageUnder(sample, column) {
  if (!view.masks?.columns.includes(column) || !sample.values.get(column)?.kind) return null;
  const image = sample.values.get(view.masks.image);
  return PICTURES.includes(image?.kind) ? image : null;
}

function maskedPicture(sample, column, isLarge) {
  const frame = picture(sample, view.masks.image, imageUnder(sample, column), [], isLarge);
  const alt = `${column} of ${sample.name}`;
  const mask = element("img", { className: "mask", alt, decoding: "async", loading: "lazy" });
  mask.onerror = () => frame.replaceWith(placeholder(column, "cannot be shown", "bad"));
  mask.src = freshUrl(`mask-${encodeURIComponent(`${sample.name}-${column}`)}.png`);
  frame.append(mask);
  return frame;
}

function player(tag, sample, column, value) {
  const made = element(tag, { controls: true, preload: "none" });
  made.onerror = () => made.replaceWith(placeholder(value.kind, "cannot be played", "bad"));
  made.onplay = () => {
    for (const other of document.querySelectorAll("audio, video")) {
      if (other !== made) other.pause();
    }
  };
  made.src = fileUrl(sample, column, value.kind);
  return made;
}

// The columns of a sample that can be seen or heard. Boxes belong to the first picture.
const playableColumns = (sample) =>
  [...sample.values]
    .filter(([column, value]) => isPlayable(value) || imageUnder(sample, column))
    .map(([column]) => column);

function stage(sample, column, isLarge = false) {
  const value = sample.values.get(column);
  const isFirst = column === playableColumns(sample)[0];
  let content;
  if (SOUNDS.includes(value.kind)) content = player("audio", sample, column, value);
  else if (FILMS.includes(value.kind)) content = player("video", sample, column, value);
  else if (imageUnder(sample, column)) content = maskedPicture(sample, column, isLarge);
  else content = picture(sample, column, value, (isFirst && sample.boxes) || [], isLarge);
  return element("div", { className: `stage ${content.localName}` }, content);
}

const fileText = (value) => `${value.kind} · ${sizeText(value.size)}`;

// Any value, as words.
function words(value) {
  if (!value) return quiet("absent");
  if (value.damage) return element("span", { className: "bad", title: value.damage }, "damaged");
  if (value.text === undefined) return quiet(fileText(value));
  if (value.shape) {
    const isPlain = !value.cut && value.shape.length === 1;
    const shape = !isPlain && quiet(` shape ${value.shape.join("×")}`);
    return element("span", {}, `[${textOf(value)}]`, shape);
  }
  return value.text === "" ? quiet("empty") : element("span", { dir: "auto" }, textOf(value));
}

function classChip(sample) {
  const value = sample.values.get(view.classColumn);
  if (!value?.text) return null;
  const chip = element("span", { className: "chip", title: value.text }, textOf(value));
  return tinted(chip, value.text);
}
