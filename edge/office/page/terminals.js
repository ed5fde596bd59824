// How each terminal is, and a plot of the chosen one's refusals.

import { showSalesAt } from "./decisions.js";
import { $, badge, element, fill, setShare, shortName, write } from "./dom.js";
import { ask } from "./link.js";
import { loaders, refresh } from "./views.js";
import { counted } from "./words.js";

const SILENT_S = 300; // several polls, even with thousands of terminals
const CLOCK_SLACK_S = 5;
const SCALES = [0.05, 0.1, 0.2, 0.3, 0.5, 1]; // of the plot, which takes the least that fits
const PADS = { ready: ["good", "Ready"], absent: ["bad", "Absent"], none: ["", "None"] };

let chosen = null;

loaders.terminals = async () => {
  const terminals = await ask("terminals");
  const name = (chosen ??= terminals[0]?.terminal);
  fill("terminal-list", terminals.map(terminalRow));
  $("no-terminals").hidden = terminals.length > 0;
  if (!name) return;
  const days = await ask("outcomes", { terminal: name });
  if (name === chosen) plot(name, days);
};

function terminalRow(state) {
  const { terminal, version, pad, last_heard_s: silent } = state;
  const onclick = () => {
    chosen = terminal;
    refresh();
  };
  const button = element("button", { onclick, ariaLabel: terminal, ariaCurrent: terminal === chosen || null }, shortName(terminal));
  const heard = silent === null ? [badge("bad", "Never"), "", "", "", ""] : [lastHeard(state), badge(...(PADS[pad] ?? ["", pad])), backlog(state), clock(state), version];
  return element("tr", {}, ...[button, ...heard, notes(state)].map((cell) => element("td", {}, ...[cell].flat())));
}

function lastHeard({ last_heard_s: silent, by_file: byFile }) {
  if (byFile) return `${span(silent)} ago, by file`;
  return silent < 60 ? "Just now" : silent < SILENT_S ? `${span(silent)} ago` : badge("bad", `${span(silent)} ago`);
}

function backlog({ behind, undelivered }) {
  const parts = [behind && `${behind.toLocaleString("en")} to gather`, undelivered && `${undelivered.toLocaleString("en")} undelivered`];
  return behind || undelivered ? parts.filter(Boolean).map((part) => element("div", {}, badge("warn", part))) : "None";
}

function clock({ clock_ahead_s: ahead, time_trusted: trusted }) {
  if (Math.abs(ahead) > CLOCK_SLACK_S) return badge("warn", `${span(Math.abs(ahead))} ${ahead > 0 ? "fast" : "slow"}`);
  if (ahead === null) return trusted ? "Synchronised" : badge("warn", "Not synchronised");
  return trusted ? "Right" : "Right, not synchronised";
}

function notes({ trusted, has_office_key: hasKey, lost, upkeep_fault: fault, last_heard_s: silent }) {
  return [
    !trusted && badge("bad", "Not trusted"),
    fault && badge("bad", fault),
    lost > 0 && badge("bad", `${counted(lost, "record")} lost`),
    trusted && silent !== null && !hasKey && badge("", "No office_key"),
  ].filter(Boolean);
}

function span(seconds) {
  const [size, unit] = [[86_400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [1, "second"];
  return counted(Math.floor(seconds / size), unit);
}

const total = ({ accept, reject, retry }) => accept + reject + retry;
const share = (day, count) => count / (total(day) || 1);
const dayOf = ({ day }) => new Date(day).toLocaleDateString([], { day: "numeric", month: "short", timeZone: "UTC" });

function plot(terminal, days) {
  const most = Math.max(...days.map((day) => share(day, day.reject + day.retry)));
  const top = SCALES.find((scale) => scale >= most);
  const sum = (count) => days.reduce((soFar, day) => soFar + count(day), 0);
  const bars = days.map((day) => {
    const title = `${dayOf(day)}: ${day.reject} rejected and ${day.retry} not read, of ${total(day)}`;
    const parts = [["bad", day.reject], ["warn", day.retry]].map(([className, count]) => setShare(element("i", { className }), share(day, count) / top));
    return element("li", { title, ariaLabel: title }, ...parts);
  });
  write("refusals-title", "Refusals at ", terminal);
  write("refusals-sum", `${sum((day) => day.reject + day.retry).toLocaleString("en")} of ${counted(sum(total), "decision")} in ${days.length} days`);
  write("plot-top", `${100 * top}%`);
  write("plot-first", dayOf(days[0]));
  write("plot-last", dayOf(days.at(-1)));
  fill("plot", bars);
  $("refusals").hidden = false;
}

$("their-sales").onclick = () => showSalesAt(chosen);
