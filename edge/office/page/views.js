// Which view is on the screen. The office serves the console's files too, and those of this folder take the
// place of any with the same name: so the console's pager and rows call this `refresh`, and our `openSale`.

import { $, write } from "./dom.js";
import { describeError } from "./words.js";

const TROUBLES = {
  bad_token: "This page needs its token. Open the whole address that “penward office page” prints.",
  unreachable: "The office is not answering. This page will carry on as soon as it does.",
};

export const session = { view: null, tab: null };
export const loaders = {}; // by view: what brings it up to date

export function show(view) {
  session.view = view;
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section.id !== view;
    if (section.hidden) for (const node of section.querySelectorAll("[data-personal]")) node.replaceChildren();
  }
  const tabs = [...$("tabs").children];
  if (tabs.some((tab) => tab.dataset.view === view)) session.tab = view;
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.view === session.tab ? "page" : null;
  $(view).querySelector("h2[tabindex]")?.focus();
  refresh();
}

export function refresh() {
  loaders[session.view]().then(() => write("trouble"), complain);
}

export function complain(error) {
  if (!error.code) throw error; // a fault in this page, and no refusal
  write("trouble", TROUBLES[error.code] ?? describeError(error).detail);
}
