// Verifying, capturing and enrolling from this page, with ink drawn on it or on the pad.

import { $, shortName } from "./dom.js";
import { awaitCommit, draw } from "./drawing.js";
import { enrolOnScreen } from "./enrolment.js";
import { ask } from "./link.js";
import { askOnPad } from "./pad.js";
import { question } from "./question.js";
import { openSale } from "./sale.js";
import { goBack, may, showResult, toast } from "./views.js";
import { describeEnd, describeError } from "./words.js";

const PAD_ENROLMENT_S = 300; // for each signature: a customer may stop to talk, and a timeout loses them all

const onPad = () => $("on-pad").checked;

// Ink from the screen goes with the request, whose refusal would come only after the customer had signed.
const precheck = (action, writer) => onPad() || ask("precheck", { action, writer });

export async function verify(writer, prompt) {
  try {
    await precheck("verify", writer);
    const decision = await sign("verify", writer, prompt);
    const lock = decision.outcome === "accept" ? {} : await ask("writer", { writer }).catch(() => ({}));
    const again = decision.next !== "call_staff" && !lock.locked && ["Sign again", () => verify(writer, prompt)];
    const settle = decision.outcome === "reject" && ["Staff check", () => openSale(decision)];
    const actions = decision.outcome === "accept" ? [] : [again, settle];
    showResult(describeEnd({ request: "verify", data: { ...lock, ...decision } }, "staff"), actions);
  } catch (error) {
    const starts = [["Enrol", () => enrol(writer)], may("confirm") && ["Sign once today", () => capture(writer, prompt)]];
    showFailure(error, writer, error.code === "unknown_writer" ? starts : []);
  }
}

// For someone with no model: each signature that staff confirm is a reference, and the third makes one.
export async function capture(writer, prompt) {
  try {
    const data = await sign("capture", writer, prompt);
    showResult(describeEnd({ request: "capture", data }, "staff"), [["Staff check", () => openSale(data)]]);
  } catch (error) {
    showFailure(error, writer);
  }
}

export async function enrol(writer) {
  try {
    await precheck("enrol", writer);
    await takeEnrolment(writer, false);
  } catch (error) {
    const others = [["Verify", () => verify(writer)], may("replace") && ["Enrol anew", () => enrolAnew(writer)]];
    showEnrolmentFailure(error, writer, error.code === "writer_exists" ? others : [["Start again", () => enrol(writer)]]);
  }
}

export async function enrolAnew(writer) {
  const detail = "Whoever signs next becomes this person. The signatures on file are replaced.";
  const title = "Replace this person's signature?";
  if (!(await question({ title, name: writer, detail, yes: "Replace it", grave: true, signed: true }))) return goBack();
  await takeEnrolment(writer, true).catch((error) => showEnrolmentFailure(error, writer));
}

async function takeEnrolment(writer, replace) {
  const data = await (onPad() ? askOnPad("enrol", { writer, replace, timeout_s: PAD_ENROLMENT_S }) : enrolOnScreen(writer, replace));
  const anew = data.outliers.length > 0 && ["Enrol anew", () => enrolAnew(writer)];
  showResult(describeEnd({ request: "enrol", data }, "staff"), [anew, ["Verify now", () => verify(writer)]]);
}

async function sign(action, writer, prompt) {
  if (onPad()) return askOnPad(action, { writer, prompt });
  const signature = await draw({ prompt, hint: ["Signing as ", shortName(writer)] });
  return awaitCommit("Checking…", ask(action, { writer, prompt, signature }));
}

// An enrolment takes minutes, so its end waits for the clerk to come back and read it.
function showEnrolmentFailure(error, writer, actions) {
  showFailure(error, writer, actions, { stays: true, ...(error.code === "timeout" && { title: "Not enrolled" }) });
}

function showFailure(error, name, actions, options) {
  if (!error.code) throw error; // a fault in this page, and no refusal
  if (error.code !== "cancelled") return showResult({ ...describeError(error, "staff", name), ...options }, actions);
  goBack();
  toast("plain", "Cancelled. Nothing was stored.");
}
