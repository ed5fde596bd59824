// The rows of the lists: a writer, or a decision. Each is one button.

import { badge, element, shortName } from "./dom.js";
import { openSale } from "./sale.js";
import { OUTCOMES, explainBriefly, moment } from "./words.js";

export function writerRow({ writer, enrolled, locked, conflict }, onclick, current = false) {
  const trouble = conflict ? badge("bad", "Conflict") : locked ? badge("bad", "Locked") : !enrolled && badge("", "New");
  const properties = { onclick, ariaLabel: [writer, trouble.textContent].filter(Boolean).join(", "), ariaCurrent: current || null };
  return element("li", {}, element("button", properties, shortName(writer), " ", trouble || ""));
}

export function decisionRow(decision) {
  const { id, writer, time, outcome = "capture", reason, prompt, confirmed, disputed } = decision;
  const { tone, title } = OUTCOMES[outcome];
  const cells = [
    writer === null ? element("em", { className: "name" }, "No name") : shortName(writer),
    element("small", {}, prompt ?? explainBriefly(reason)),
    element("time", { dateTime: time }, moment(time)),
    disputed ? badge("bad", "Disputed") : confirmed ? badge("good", "Confirmed") : badge(tone, title),
  ];
  return element("li", {}, element("button", { value: id, onclick: () => openSale(decision) }, ...cells));
}
