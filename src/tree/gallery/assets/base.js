"use strict";
// What the other scripts share. They are joined in the order of their names, so this is first.

// view.js, once it is loaded.
let view;

const byId = (id) => document.getElementById(id);

// The only maker of elements. A string among the children becomes text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === ""));
  return made;
}

const quiet = (text) => element("span", { className: "quiet" }, text);
const message = (text) => element("p", { className: "message" }, text);
const numberText = (number) => number.toLocaleString("en");
const countText = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;

function sizeText(bytes) {
  if (bytes < 1024) return countText(bytes, "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(1)} ${" KMG"[power]}iB`;
}

// The same for a name on every page.
function hueOf(name) {
  let hash = 7;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return Math.round(hash * 137.508) % 360;
}

function tinted(node, name) {
  node.style.setProperty("--hue", hueOf(name));
  return node;
}

// A page from file:// may not fetch, but it may load scripts. So a data file is a call of this.
function galleryData(data) {
  document.currentScript.data = data;
}

function load(path) {
  return new Promise((resolve, reject) => {
    // An edit changes a file and not its time, so a browser's cache must not answer.
    const script = element("script", { src: `${path}?${Date.now()}` });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.data) resolve(script.data);
      else reject(new Error(`${path} cannot be read. It needs a live mount, whose log says more.`));
    };
    document.head.append(script);
  });
}

const galleryOf = (...steps) => `../${steps.map(encodeURIComponent).join("/")}/gallery/`;

// A link to this view with one more step. Without a step, it is plain text.
function stepLink(step, properties, ...children) {
  if (!step || !view.takesSteps) return element("span", properties, ...children);
  return element("a", { href: `${galleryOf(step)}index.html`, ...properties }, ...children);
}

// A browser may refuse storage, or run out of it.
const storage = {
  get(key) {
    try {
      return JSON.parse(localStorage.getItem(`shardfs ${key}`));
    } catch {
      return null;
    }
  },
  set(key, value) {
    try {
      if (value === null) localStorage.removeItem(`shardfs ${key}`);
      else localStorage.setItem(`shardfs ${key}`, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },
};
