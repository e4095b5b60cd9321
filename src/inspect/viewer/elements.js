// Making elements and text. Names come from users and models' files, so they only ever become text nodes.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

/** The end of a path says most. */
const shortened = (text, most) => (text.length > most ? "…" + text.slice(text.length - most + 1) : text);
const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
const withoutHash = (name) => name.replace(/_[0-9a-f]{12}$/, "");

function duration(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(2)} ms` : `${(seconds * 1e6).toFixed(1)} µs`;
}

function scaled(amount, unit) {
  const power = Math.min(Math.max(Math.floor(Math.log10(amount) / 3), 0), 4);
  return `${Number((amount / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

const timeOf = (kernel) => (kernel.hasRun ? duration(kernel.seconds) : "not run");

/** From zlib's format, in base 64. */
function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}
