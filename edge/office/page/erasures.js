// Each erasure, and the terminals that may still hold the writer.

import { $, badge, element, fill } from "./dom.js";
import { ask } from "./link.js";
import { Pager } from "./pager.js";
import { loaders } from "./views.js";
import { counted, moment } from "./words.js";

const MOST_NAMED = 20;

const pager = new Pager("erasure");

loaders.erasures = async () => {
  const page = await pager.load(async (before) => {
    const { erasures, next } = await ask("erasures", { before: before || null });
    return { rows: erasures.map(erasureRow), next };
  });
  if (!page) return;
  fill("erasure-list", page.rows);
  $("no-erasures").hidden = page.rows.length > 0;
};

function erasureRow({ time, heard, waiting }) {
  const names = waiting.slice(0, MOST_NAMED).map((name) => badge("warn", name));
  const rest = waiting.length > MOST_NAMED ? `and ${waiting.length - MOST_NAMED} more` : "";
  const cells = [[moment(time)], [counted(heard.length, "terminal")], waiting.length ? [...names, rest] : [badge("good", "None")]];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
}
