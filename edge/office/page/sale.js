// One decision or capture: its pictures, what was done about it, and its evidence file.

import { $, badge, element, facts, shortName, write } from "./dom.js";
import { ask } from "./link.js";
import { loaders, session, show } from "./views.js";
import { OUTCOMES, describeError, explain, moment, sentence } from "./words.js";

let wanted = null;

export function openSale({ id, terminal, outcome, epoch, seq }) {
  wanted = { sale: String(id), terminal, place: [outcome ? "decision" : "capture", epoch, seq] };
  offerEvidence(null);
  show("sale");
}

loaders.sale = async () => {
  const asked = wanted;
  const sale = await ask("sale", asked);
  if (asked !== wanted || session.view !== "sale") return;
  describe(sale);
  write("pictures", ...pictures(sale));
  offerEvidence(sale.evidence);
};

function describe({ record, events, erased, disputed, held }) {
  const { id, terminal, writer, outcome = "capture", reason, score, threshold, prompt, context, time } = record;
  const { tone, title } = OUTCOMES[outcome];
  const marks = [badge(tone, title), disputed && badge("bad", "Disputed"), held && badge("plain", "On hold")];
  const trail = events.map(({ action, staff, via, time }) =>
    element("p", {}, sentence(`${action} ${staff ? `by ${staff}` : `through ${via}`}`), element("time", {}, moment(time))),
  );
  write("sale-name", writer === null ? "No name" : shortName(writer));
  write("sale-marks", ...marks.filter(Boolean));
  write("sale-reason", outcome === "accept" ? "The signature matches." : explain(reason) || "It was taken with no verdict.");
  write("sale-facts", ...facts({
    "Terminal": terminal,
    "Signed": moment(time) + (record.time_trusted ? "" : ", by a clock that may be wrong"),
    "For": prompt,
    "Id": String(id),
    "The till's note": context,
    "Score": score != null && `${score.toFixed(3)}, and ${threshold.toFixed(3)} passes`,
    "Proof": record.ed25519 ? "Checked as it came in" : erased && "Checked as it came in, and erased with the name",
    "Audit trail": trail.length ? trail.reverse() : "Nothing gathered",
  }));
}

function pictures({ picture, reference, no_picture: why }) {
  if (why) return [element("div", { className: "centred" }, element("p", {}, describeError(why).detail))];
  return [figure("This signature", picture), ...(reference ? [figure("On file at the time", reference)] : [])];
}

function figure(caption, svg) {
  const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  const content = svg ? element("img", { src, alt: `${caption}, as a picture` }) : element("p", {}, "Nothing was written");
  return element("figure", {}, element("figcaption", {}, caption), content);
}

function offerEvidence(evidence) {
  $("save").disabled = !evidence;
  $("save").onclick = () => {
    const href = URL.createObjectURL(new Blob([JSON.stringify(evidence, null, 2)], { type: "application/json" }));
    element("a", { href, download: `${wanted.terminal}-${wanted.sale}.json` }).click();
    URL.revokeObjectURL(href);
  };
}

$("sale-back").onclick = () => show(session.tab);
