// The writers, a page at a time, and what each one's model keeps.

import { $, element, offer, setShare, write } from "./dom.js";
import { ask } from "./link.js";
import { enrol, verify } from "./signing.js";
import { session, show, showError, showResult } from "./views.js";
import { describeModel } from "./words.js";

const PAGE = 25;

const cursors = [0]; // `after` for each page up to the one shown
let chosen = null;
let latest = 0;

export async function loadWriters() {
  const turn = ++latest;
  const sought = $("find").value.trim();
  const which = sought ? { writer: sought } : { after: cursors.at(-1) };
  const [page, status] = await Promise.all([ask("writers", { ...which, limit: PAGE, details: true }), ask("status")]);
  if (turn !== latest) return;
  if (!sought && !page.writers.length && cursors.length > 1) return turnPage(null); // its last writer was erased
  const skipped = (cursors.length - 1) * PAGE;
  const [first, last, total] = [skipped + 1, skipped + page.writers.length, status.writers];
  const figure = (count) => count.toLocaleString("en");
  write("range", sought || !total ? `${figure(total)} enrolled` : `${figure(first)}–${figure(last)} of ${figure(total)}`);
  $("previous").disabled = Boolean(sought) || !skipped;
  $("next").disabled = Boolean(sought) || page.next === null || last >= total;
  $("next").onclick = () => turnPage(page.next);
  list(page.writers);
}

function turnPage(after) {
  if (after === null) cursors.pop();
  else cursors.push(after);
  $("previous").disabled = $("next").disabled = true;
  $("writer-list").scrollTop = 0;
  return loadWriters().catch(showError);
}

function list(writers) {
  const current = writers.find((entry) => entry.writer === chosen) ?? writers[0];
  const rows = writers.map((entry) => {
    const onclick = () => {
      chosen = entry.writer;
      list(writers);
      $("writer-list").querySelector("[aria-current]").focus();
    };
    const row = element("button", { onclick, ariaCurrent: entry === current ? "true" : null }, element("bdi", {}, entry.writer));
    const trouble = entry.conflict ? "Conflict" : entry.locked && "Locked";
    if (trouble) row.append(element("span", { className: "badge bad" }, trouble));
    return element("li", {}, row);
  });
  $("writer-list").replaceChildren(...rows);
  $("model").hidden = !current;
  if (current) describe(current);
}

function describe(entry) {
  const { writer, kernels, features, locked } = entry;
  write("model-name", writer);
  write("model-summary", describeModel(entry));
  const weights = Object.entries(kernels).sort(([, a], [, b]) => b - a);
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  const bars = weights.map(([name, weight]) => {
    const bar = element("div", { className: "track" }, setShare(element("i", {}), weight / total));
    return element("li", {}, element("b", {}, name), bar, `${Math.round((100 * weight) / total)}%`);
  });
  $("kernels").replaceChildren(...bars);
  $("features").replaceChildren(...features.map((name) => element("li", { className: "badge" }, name)));
  const actions = [
    ["verify", "Verify", () => verify(writer)],
    ["replace", "Enrol anew", () => enrol(writer, true)],
    [locked && "unlock", "Unlock", () => change("unlock", writer)],
    ["erase", "Erase", () => askToErase(writer)],
  ];
  offer("model-actions", actions.filter(([power]) => session.may.includes(power)).map(([, ...action]) => action));
}

function askToErase(writer) {
  const detail = "Their name, model and ink are removed for good.";
  showResult({ tone: "warn", title: `Erase ${writer}?`, detail }, [["Erase for good", () => change("erase", writer)]]);
}

function change(action, writer) {
  ask(action, { writer }).then(() => show("writers"), showError);
}

$("previous").onclick = () => turnPage(null);
$("find").oninput = () => loadWriters().catch(showError);
