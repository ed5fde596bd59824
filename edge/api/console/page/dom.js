// The only way that text reaches the page. It goes in as text nodes, so a name is never markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function write(id, text) {
  $(id).textContent = text;
}

// `actions` is a list of [label, onclick]. The first is the main one.
export function offer(id, actions) {
  const buttons = actions.map(([label, onclick]) => element("button", { onclick }, label));
  buttons[0]?.classList.add("primary");
  $(id).replaceChildren(...buttons);
}

export function setShare(node, share) {
  node.style.setProperty("--share", `${100 * share}%`);
  return node;
}
