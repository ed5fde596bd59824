// One decision or capture: why it went as it did, the two pictures, its audit trail, and settling it.

import { $, badge, element, facts, fill, shortName, write } from "./dom.js";
import { ask } from "./link.js";
import { question } from "./question.js";
import { staffName } from "./staff.js";
import { after, complain, goBack, loaders, may, session, show, showResult, toast } from "./views.js";
import { OUTCOMES, describeError, describeGathering, describeLock, explain, moment } from "./words.js";

const SHOWN_MS = 2 * 60_000; // a signature on file must not stay on a screen that nobody is using
const SOURCES = { pad: "Signed on the pad", console: "Signed on the screen", file: "Read from a file" };
const EVENTS = {
  confirm: "Confirmed",
  dispute: "Disputed",
  "undo confirm": "Confirmation undone",
  "undo dispute": "Dispute undone",
  "view ink": "Signature seen",
};
const QUESTIONS = {
  confirm: {
    title: "Confirm that this person signed?",
    detail: "Check other proof first. The terminal will learn this signature as theirs.",
    yes: "Confirm it",
  },
  dispute: {
    title: "Dispute this signature?",
    detail: "The terminal will keep it as a forgery of this person's, and refuse any like it.",
    yes: "Dispute it",
    grave: true,
  },
  "undo confirm": { title: "Undo the confirmation?", detail: "The terminal will unlearn this signature.", yes: "Undo it" },
  "undo dispute": { title: "Undo the dispute?", detail: "This signature will stop counting as a forgery.", yes: "Undo it" },
};

let sale = null;
let pictures = null; // kept while the sale is open, as each look at them is audited

export function openSale(record) {
  [sale, pictures] = [record, null];
  reopen();
}

function reopen() {
  describe(sale, {}, []);
  show("sale");
  after(SHOWN_MS, goBack);
  showPictures();
}

loaders.sale = async () => {
  const { left } = session;
  const { id: decision, epoch, outcome } = sale;
  const [page, { events }] = await Promise.all([
    ask("history", { decision, epoch, stream: outcome ? "decision" : "capture" }),
    ask("audit", { decision }),
  ]);
  const record = (page.decisions ?? page.captures).find(({ seq }) => seq === sale.seq) ?? sale;
  const standing = record.writer ? await ask("writer", { writer: record.writer }) : {};
  if (left.aborted) return;
  if (sale.writer && !record.writer) return openSale(record); // they were erased, so the pictures go too
  sale = record;
  describe(record, standing, events);
};

function describe(record, standing, events) {
  const { id, seq, writer, outcome = "capture", reason, score, threshold, prompt, context, source, confirmed, disputed } = record;
  const { tone, title } = OUTCOMES[outcome];
  const marks = [badge(tone, title), confirmed && badge("good", "Confirmed"), disputed && badge("bad", "Disputed")];
  const why = outcome === "accept" ? "The signature matches." : explain(reason) || "It was taken with no verdict.";
  write("sale-name", writer === null ? "No name" : shortName(writer));
  write("sale-marks", ...marks.filter(Boolean));
  write("sale-reason", why, standing.locked ? ` ${describeLock(standing.retry_after_s)}` : "");
  const trail = events.map(({ action, staff, via, time }) =>
    element("p", {}, `${EVENTS[action] ?? action} ${staff ? `by ${staff}` : `through ${via}`}`, element("time", {}, moment(time))),
  );
  fill("sale-facts", facts({
    [SOURCES[source] ?? "Sent by the till"]: moment(record.time),
    "For": prompt,
    "Id": String(id),
    "Audit trail": trail.length ? trail.reverse() : "Nothing yet",
    "Score": score != null && `${score.toFixed(3)} (pass mark ${threshold.toFixed(3)})`,
    [outcome === "capture" ? "Capture number" : "Decision number"]: String(seq),
    "The till's note": context,
  }));
  const judged = outcome !== "retry";
  offerChange("confirm", "Confirm", confirmed, judged && writer !== null && !disputed);
  offerChange("dispute", "Dispute", disputed, judged);
  $("confirm").classList.toggle("primary", !confirmed && outcome !== "accept");
}

function offerChange(action, label, undo, possible) {
  Object.assign($(action), { hidden: !may(action), disabled: !possible, onclick: () => change(action, Boolean(undo)) });
  write(action, undo ? `Undo ${action}` : label);
}

async function change(action, undo) {
  const { id: decision, writer } = sale;
  const act = undo ? `undo ${action}` : action;
  const answer = await question({ ...QUESTIONS[act], name: writer, signed: true });
  if (answer === null) return goBack();
  reopen();
  if (!answer) return;
  const { left } = session;
  toast("plain", "Working…");
  try {
    const { enrolled, references } = await ask(action, { decision, undo });
    toast("good", `${EVENTS[act]} by ${staffName()}.${enrolled === false ? ` ${describeGathering(references)}` : ""}`);
  } catch (error) {
    if (left.aborted || !error.code) return complain(error);
    write("toast"); // a note that fades could leave the clerk thinking that the sale is settled
    showResult({ ...describeError(error, "staff", writer), stays: true }, [["Back to the sale", reopen]]);
  }
}

async function showPictures() {
  const { left } = session;
  const note = (...content) => write("pictures", element("div", { className: "centred" }, ...content));
  if (!may("receipt")) return note(element("p", {}, "This terminal is set not to show signatures."));
  if (!staffName()) return note(element("button", { onclick: signForPictures }, "Show the signatures"));
  note(element("p", {}, "Fetching the signatures…"));
  try {
    const { picture, reference } = await (pictures ??= ask("receipt", { decision: sale.id, reference: true }));
    if (left.aborted) return;
    write("pictures", figure("This signature", picture), figure("On file", reference));
    await loaders.sale();
  } catch (error) {
    if (!left.aborted) note(element("p", {}, describeError(error).detail));
  }
}

function figure(caption, svg) {
  const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  const content = svg ? element("img", { src, alt: `${caption}, as a picture` }) : element("p", {}, "None yet");
  return element("figure", {}, element("figcaption", {}, caption), content);
}

async function signForPictures() {
  const detail = "The audit trail records who has seen a signature. Keep the screen from the customer.";
  const answer = await question({ title: "Who is looking?", detail, yes: "Show them", signed: true });
  if (answer === null) goBack();
  else reopen();
}

$("sale-back").onclick = goBack;
