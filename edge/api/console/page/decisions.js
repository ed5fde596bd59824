// The latest decisions, in brief beside the form and in full on their own tab.

import { $, element } from "./dom.js";
import { ask } from "./link.js";
import { OUTCOMES } from "./words.js";

const LATEST = 50;
const IN_BRIEF = 12;

export async function loadDecisions() {
  const { epoch, epochs } = await ask("history", { limit: 1 });
  const { decisions } = await ask("history", { epoch, after: Math.max(0, epochs[epoch] - LATEST), limit: LATEST });
  decisions.reverse();
  $("recent").replaceChildren(...decisions.slice(0, IN_BRIEF).map(inBrief));
  $("decision-rows").replaceChildren(...decisions.map(inFull));
}

function inBrief(decision) {
  return element("li", {}, name(decision), when(decision), verdict(decision));
}

function inFull(decision) {
  const { seq, source, score, reason } = decision;
  const cells = [seq, when(decision), name(decision), source, verdict(decision), score?.toFixed(3), reason];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell ?? "")));
}

function name({ writer }) {
  return writer === null ? element("em", {}, "erased") : element("bdi", { title: writer }, writer);
}

function when({ time }) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const parts = { hour: "2-digit", minute: "2-digit", ...(today ? { second: "2-digit" } : { day: "numeric", month: "short" }) };
  return element("time", { dateTime: time }, date.toLocaleString([], parts));
}

function verdict({ outcome }) {
  const { tone, title } = OUTCOMES[outcome];
  return element("span", { className: `badge ${tone}` }, title);
}
