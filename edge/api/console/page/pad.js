// Following the terminal's requests, whoever made them. The customer's screen shows each in full. On the
// staff's, another's request is a ticket in the header, so that it never takes the screen from the clerk.

import { $, element, shortName, write } from "./dom.js";
import { ask, isOwn, newId } from "./link.js";
import { question } from "./question.js";
import { openSale } from "./sale.js";
import { showInk } from "./sheet.js";
import { complain, goBack, session, showBusy, showResult, showSheet, toast } from "./views.js";
import { describeEnd, describeError } from "./words.js";

const TICKET_MS = { good: 15_000, other: 5 * 60_000 }; // a refusal waits for the clerk to be free
const ADVICE_MS = 30_000; // a request this soon after a retry is the same customer's next try

let capture = null; // the request that holds the pad
let watched = null; // the id of the request that the sheet is showing
let retry = null;
let ticketTimer;

export async function askOnPad(action, fields) {
  const id = newId();
  showSheet({ prompt: fields.prompt, hint: "" });
  showBusy("Waiting for the pad…");
  watched = id;
  $("cancel").onclick = () => press("cancel", id);
  try {
    return await ask(action, { id, ...fields });
  } finally {
    watched = null;
  }
}

export function followProgress({ id, stage, step, of, reason, prompt, writer }) {
  const opened = capture?.id !== id;
  if (opened) {
    const again = retry && Date.now() - retry.at < ADVICE_MS ? retry.reason : null;
    capture = { id, taken: (step ?? 1) - 1, again, writer };
    retry = null;
    if (session.role === "customer") watched = id;
    else if (isOwn(id)) hideTicket();
    else leaveOldResult();
  }
  if (stage === "again") capture.again = reason;
  if (stage === "captured") Object.assign(capture, { again: null, taken: Math.max(capture.taken, step) });
  if (stage !== "signing" || opened) Object.assign(capture, { strokes: [], lifted: true });
  Object.assign(capture, { stage, step: step ?? capture.step, of: of ?? capture.of, prompt: prompt ?? capture.prompt });
  if (session.role === "staff" && !isOwn(id)) showTicket("plain", "Signing now", writer ?? capture.prompt, watch);
  if (watched === id) showCapture();
}

export function followInk({ points }) {
  if (!capture) return;
  for (const point of points) {
    if (point && capture.lifted) capture.strokes.push([]);
    if (point) capture.strokes.at(-1).push({ x: point[0], y: -point[1] });
    capture.lifted = !point;
  }
  if (watched === capture.id) showInk(capture.strokes, true);
}

export function followEnd(response) {
  const { id, data } = response;
  const shown = describeEnd(response, session.role);
  if (capture && capture.id !== id) {
    // Someone is still signing, and must not take this for their own verdict.
    if (session.role === "staff" && !isOwn(id)) toast(shown.tone, `Another request: ${shown.title}. ${shown.detail}`);
    return;
  }
  capture = null;
  if (data?.outcome === "retry") retry = { reason: data.reason, at: Date.now() };
  if (isOwn(id)) return hideTicket();
  const open = data?.seq ? () => openSale(data) : () => showResult(shown);
  if (session.role === "customer" || watched === id) {
    watched = null;
    hideTicket();
    const needsStaff = data?.seq && !["accept", "retry"].includes(data.outcome);
    return showResult(shown, [needsStaff && ["Staff check", open]]);
  }
  leaveOldResult();
  showTicket(shown.tone, shown.title, shown.name ?? shown.detail, () => {
    hideTicket();
    open();
  });
  ticketTimer = setTimeout(hideTicket, TICKET_MS[shown.tone] ?? TICKET_MS.other);
}

// With the stream broken, nothing is known of the pad. A request of this page's own ends by its response.
export function loseCapture() {
  capture = null;
  hideTicket();
  if (watched === null || isOwn(watched)) return;
  watched = null;
  showResult(describeError({ code: "interrupted" }, session.role));
}

// After an erasure, as the ticket may name that person.
export function forgetEnded() {
  if (!capture) hideTicket();
}

function showCapture() {
  const { id, stage, writer, strokes } = capture;
  showSheet({ ...capture, hint: writer ? ["On the pad: ", shortName(writer)] : "Sign on the pad, as you usually do." });
  if (stage === "learning") showBusy("Learning the signature…");
  showInk(strokes, true);
  const looksOn = session.role === "staff" && !isOwn(id);
  $("done").disabled = $("clear").disabled = stage !== "signing";
  $("done").onclick = () => press("finish", id);
  $("clear").onclick = () => press("clear", id);
  $("cancel").onclick = () => (looksOn ? askToCancel(capture) : press("cancel", id));
  $("back").hidden = !looksOn;
  $("back").onclick = () => {
    watched = null;
    goBack();
  };
}

function press(button, id) {
  ask(button, { id }).catch(complain);
}

function watch() {
  watched = capture.id;
  showCapture();
}

async function askToCancel({ id, writer }) {
  watched = null;
  const detail = "The till asked for it, and will be told that it was cancelled.";
  if (await question({ title: "Cancel this signature?", name: writer, detail, yes: "Cancel it", grave: true })) press("cancel", id);
  goBack();
}

// The last customer's verdict must not pass for this one's.
function leaveOldResult() {
  if (session.view === "result" && $("result").dataset.tone === "good") goBack();
}

function showTicket(tone, title, about, onclick) {
  clearTimeout(ticketTimer);
  const lines = [element("b", {}, title), shortName(about ?? "Tap to watch")];
  write("ticket", element("button", { className: tone, onclick }, ...lines));
}

function hideTicket() {
  clearTimeout(ticketTimer);
  write("ticket");
}
