// The only way that text reaches the page. It goes in as text nodes, so a name is never markup.

const KEPT_ENDING = 10; // letters: enough for the end of a customer number

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function write(id, ...content) {
  $(id).replaceChildren(...content);
}

// As `write`, but rows that look the same stay, so that a refresh takes neither the focus nor a tap.
export function fill(id, rows) {
  const present = $(id).children;
  if (rows.length !== present.length || rows.some((row, at) => !row.isEqualNode(present[at]))) write(id, ...rows);
}

// `actions` is a list of [label, onclick], in which false stands for no action. The first is the main one.
export function offer(id, actions) {
  const buttons = actions.filter(Boolean).map(([label, onclick]) => element("button", { onclick }, label));
  buttons[0]?.classList.add("primary");
  write(id, ...buttons);
}

// For one line. A name that is too long loses its middle, as long names often differ only at the end.
export function shortName(name) {
  const letters = Array.from(new Intl.Segmenter().segment(name), ({ segment }) => segment);
  const parts = letters.length > 2 * KEPT_ENDING ? [letters.slice(0, -KEPT_ENDING), letters.slice(-KEPT_ENDING)] : [letters];
  const spans = parts.map((part) => element("span", {}, part.join("")));
  return element("bdi", { className: "name", title: name }, ...spans);
}

export const badge = (tone, ...content) => element("span", { className: `badge ${tone}` }, ...content);

// The children of a <dl>, from an object of terms. A term with nothing to say is left out.
export function facts(terms) {
  const told = Object.entries(terms).filter(([, value]) => value);
  return told.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, ...[value].flat())]);
}

export function setShare(node, share) {
  node.style.setProperty("--share", `${100 * share}%`);
  return node;
}
