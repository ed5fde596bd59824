// Which view is on the screen, and the plain ones: a notice, the sheet and a result.

import { $, element, offer, setShare, write } from "./dom.js";
import { wipe } from "./sheet.js";
import { advise, describeError } from "./words.js";

const RESULT_MS = { staff: 30_000, customer: 6000 };
const TOAST_MS = 6000;

// `tab` is the view to come back to, and `left` aborts when the present view goes.
export const session = { role: null, may: [], view: "notice", tab: "start", left: null };
export const may = (power) => session.may.includes(power);
export const loaders = {}; // by view: what brings it up to date

let leaving = new AbortController();
let toastTimer;

// A view that goes takes its ink, names and pictures with it, so none is left for the next customer.
export function show(view) {
  leaving.abort();
  leaving = new AbortController();
  Object.assign(session, { view, left: leaving.signal });
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section.id !== view;
    if (section.hidden) for (const node of section.querySelectorAll("[data-personal]")) node.replaceChildren();
  }
  const tabs = [...$("tabs").children];
  if (tabs.some((tab) => tab.dataset.view === view)) session.tab = view;
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.view === session.tab ? "page" : null;
  $("tabs").hidden = session.role !== "staff" || ["signing", "question"].includes(view);
  $("keys").hidden = true;
  wipe();
  $(view).querySelector("h2[tabindex]")?.focus();
  refresh();
}

export function refresh() {
  loaders[session.view]?.().catch(complain);
}

export function goBack() {
  if (session.role === "staff") show(session.tab);
  else showNotice("Welcome", "This screen will tell you when to sign.");
}

// A timer that ends with the view.
export function after(ms, then) {
  const timer = setTimeout(then, ms);
  session.left.addEventListener("abort", () => clearTimeout(timer));
}

export function toast(tone, text) {
  clearTimeout(toastTimer);
  write("toast", element("p", { className: tone }, text));
  toastTimer = setTimeout(() => write("toast"), TOAST_MS);
}

export function complain(error) {
  if (!error.code) throw error; // a fault in this page, and no refusal
  const { title, detail } = describeError(error, session.role);
  toast("warn", `${title}. ${detail}`);
}

export function showNotice(title, detail) {
  write("notice-title", title);
  write("notice-detail", detail);
  show("notice");
}

// `again` is why the last try would not do. `step` and `of` are for enrolment, with `taken` signatures kept.
export function showSheet({ prompt, hint, again, step, of = 0, taken = step - 1, drawable = false }) {
  const title = !of ? "Please sign" : again ? `Sign number ${step} again` : `Signature ${step} of ${of}`;
  const steps = Array.from({ length: of }, (_, index) => {
    const className = index + 1 === step ? "current" : index < taken ? "taken" : "";
    return element("li", { className }, className === "taken" ? "✓" : index + 1);
  });
  write("sheet-title", title);
  write("sheet-hint", ...(again ? [advise(again)] : [hint].flat()));
  write("prompt", prompt ?? "");
  write("steps", ...steps);
  write("busy");
  write("toast"); // it may name the last customer
  $("signing").className = [again && "again", drawable && "drawable"].filter(Boolean).join(" ");
  $("done").disabled = $("clear").disabled = $("back").hidden = true;
  show("signing");
}

// Covers the sheet, which takes no ink meanwhile.
export function showBusy(text) {
  write("busy", text);
  $("signing").classList.remove("drawable");
  $("done").disabled = $("clear").disabled = true;
}

// With no `actions` to go before it, Close is the main button. A result that `stays` waits for someone to read it.
export function showResult({ tone, title, name, detail, score = null, threshold, stays }, actions = []) {
  $("result").dataset.tone = tone;
  write("result-title", title);
  write("result-name", name ?? "");
  write("result-detail", detail);
  $("gauge").hidden = score === null;
  if (score !== null) {
    setShare($("score-bar"), score);
    setShare($("threshold-mark"), threshold);
    write("score", `Score ${score.toFixed(3)}`);
    write("threshold", `Pass mark ${threshold.toFixed(3)}`);
  }
  offer("result-actions", session.role === "staff" ? [...actions, ["Close", goBack]] : []);
  show("result");
  if (!stays) after(RESULT_MS[session.role], goBack);
}
