// What is on the screen. Every change of view wipes the ink, so none is left for the next customer.

import { $, element, offer, setShare, write } from "./dom.js";
import { wipe } from "./sheet.js";
import { OUTCOMES, describeModel, explain, headline, sentence } from "./words.js";

const RESULT_MS = { staff: 30_000, customer: 5000 };

export const session = { role: null, may: [], view: "notice" };
export const shown = new EventTarget(); // fires each view's name as it opens
let leaving;

export function show(view) {
  clearTimeout(leaving);
  session.view = view;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== view;
  const tabs = [...$("tabs").children];
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  $("tabs").hidden = !tabs.some((tab) => tab.ariaCurrent);
  wipe();
  shown.dispatchEvent(new Event(view));
}

export function showHome() {
  if (session.role === "staff") show("start");
  else showNotice("Welcome", "This screen will tell you when to sign.");
}

export function showNotice(title, detail) {
  write("notice-title", title);
  write("notice-detail", detail);
  show("notice");
}

// `again` is why the last try would not do. `step` and `of` are for enrolment, with `taken` signatures kept.
export function showSheet({ title, hint, again, step, of = 0, taken = step - 1, drawable = false }) {
  write("prompt-title", again && of ? `Sign number ${step} again` : title);
  write("prompt-hint", again ? explain(again) : hint);
  const steps = Array.from({ length: of }, (_, index) => {
    const className = index + 1 === step ? "current" : index < taken ? "taken" : "";
    return element("li", { className }, className === "taken" ? "✓" : index + 1);
  });
  $("steps").replaceChildren(...steps);
  $("signing").classList.toggle("again", Boolean(again));
  $("signing").classList.toggle("drawable", drawable);
  write("cancel", "Cancel");
  $("done").disabled = $("clear").disabled = true;
  show("signing");
}

export function showLearning() {
  showNotice("Learning the signature…", "This takes a moment.");
}

export function showResult({ tone, title, detail, score = null, threshold }, actions = []) {
  $("result").dataset.tone = tone;
  write("result-title", title);
  write("result-detail", detail);
  $("gauge").hidden = score === null;
  if (score !== null) {
    setShare($("score-bar"), score);
    setShare($("threshold-mark"), threshold);
    write("score", `Score ${score.toFixed(3)}`);
    write("threshold", `Threshold ${threshold.toFixed(3)}`);
  }
  offer("result-actions", session.role === "staff" ? [...actions, ["Close", showHome]] : []);
  show("result");
  leaving = setTimeout(showHome, RESULT_MS[session.role]);
}

export function showVerdict({ outcome, reason, writer, score, threshold }, actions) {
  const detail = explain(reason) || (writer ? `The signature matches ${writer}.` : "");
  showResult({ ...OUTCOMES[outcome], detail, score, threshold }, actions);
}

export function showEnrolled(model, actions) {
  const title = model.writer ? `Enrolled ${model.writer}` : "Enrolled";
  showResult({ tone: "good", title, detail: model.writer ? describeModel(model) : "Thank you." }, actions);
}

export function showError({ code, message }, actions) {
  if (code === "cancelled") showHome();
  else showResult({ tone: "warn", title: headline(code), detail: sentence(message) }, actions);
}
