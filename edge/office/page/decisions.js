// Every terminal's decisions and captures, the newest first.

import { $, element, fill, write } from "./dom.js";
import { ask } from "./link.js";
import { Pager } from "./pager.js";
import { decisionRow } from "./rows.js";
import { complain, loaders, show } from "./views.js";

const PAGE = 50;

const pager = new Pager("sale");
const filters = $("filters").elements;

export function showSalesAt(terminal) {
  $("filters").reset();
  filters.terminal.value = terminal;
  show("sales");
  pager.restart();
}

loaders.sales = async () => {
  const page = await pager.load(read);
  if (page) fill("sale-list", page.rows);
};

async function read(before) {
  const typed = [...new FormData($("filters"))].filter(([, value]) => value);
  const { outcome, since, until, ...named } = Object.fromEntries(typed);
  const kind = outcome === "capture" ? { stream: outcome } : { outcome };
  // The days are the reader's, and the office takes a bare date to be in UTC.
  const span = { since: since && new Date(`${since}T00:00`), until: until && new Date(`${until}T23:59:59.999`) };
  const { records, next } = await ask("search", { ...named, ...kind, ...span, before: before || null, limit: PAGE });
  return { rows: records.map(saleRow), next };
}

function saleRow(record) {
  const row = decisionRow({ ...record, prompt: record.prompt ?? (record.reason ? null : record.context) });
  row.querySelector("time").before(element("bdi", { className: "till" }, record.terminal));
  return row;
}

$("filters").oninput = () => pager.restart();
$("filters").onsubmit = (event) => event.preventDefault();
filters.terminal.onfocus = () =>
  ask("terminals").then((all) => write("terminal-names", ...all.map(({ terminal }) => element("option", { value: terminal }))), complain);
