// Verifying and enrolling from this page, with ink drawn on it or on the pad.

import { $, write } from "./dom.js";
import { Refusal, ask } from "./link.js";
import { forgetCapture } from "./pad.js";
import { recordPointer } from "./pointer.js";
import { session, showEnrolled, showError, showLearning, showResult, showSheet, showVerdict, shown } from "./views.js";

const REFERENCES = 5;
const OUTLIERS_ASKED_AGAIN = 2;
const ABANDONED_MS = 30_000; // then the ink and any references go, before someone else walks up

let drawing = false;

// While someone signs on the screen, the pad's captures go on unseen.
export const isDrawing = () => drawing;

export const verify = (writer) => attempt(writer, $("on-pad").checked ? verifyOnPad : verifyOnScreen);

export const enrol = (writer, replace = false) =>
  attempt(writer, $("on-pad").checked ? enrolOnPad : enrolOnScreen, replace);

async function attempt(writer, flow, replace) {
  try {
    await flow(writer, replace);
  } catch (error) {
    if (!session.role) return; // the daemon has gone, and the screen says so
    if (error.code === "unknown_writer") showError(error, [["Enrol", () => enrol(writer)]]);
    else if (error.code === "writer_exists") showEnrolledAlready(writer);
    else showError(error);
  } finally {
    drawing = false;
  }
}

function showEnrolledAlready(writer) {
  const detail = `${writer} has a model. Verify them, or enrol under another name.`;
  const replacing = session.may.includes("replace") ? [["Replace the model", () => enrol(writer, true)]] : [];
  showResult({ tone: "warn", title: "Already enrolled", detail }, [["Verify", () => verify(writer)], ...replacing]);
}

// The pad's events show every step and the end, as they do when a till asks.
const verifyOnPad = (writer) => ask("verify", { writer });
const enrolOnPad = (writer, replace) => ask("enrol", { writer, replace });

async function verifyOnScreen(writer) {
  const { enrolled, locked, conflict, retry_after_s: wait } = await ask("writer", { writer });
  if (!enrolled) throw new Refusal({ code: "unknown_writer", message: "check the name, or enrol this writer" });
  if (conflict) throw new Refusal({ code: "conflict", message: "enrol this writer anew, or erase the name" });
  if (locked) {
    const message = `too many rejects in a row: ${wait ? `wait ${wait} s` : "an administrator must unlock them"}`;
    throw new Refusal({ code: "locked", message });
  }
  const signature = await draw({ title: "Please sign", hint: `Signing as ${writer}` });
  showVerdict(await ask("verify", { writer, signature }), [["Sign again", () => verify(writer)]]);
}

async function enrolOnScreen(writer, replace) {
  if (!replace && (await ask("writer", { writer })).enrolled) throw new Refusal({ code: "writer_exists" });
  const signatures = [];

  async function take(index, again, cancel) {
    const others = signatures.filter((_, at) => at !== index);
    const step = { step: index + 1, of: REFERENCES, taken: signatures.length };
    const prompt = { ...step, title: `Signature ${index + 1} of ${REFERENCES}`, hint: `Enrolling ${writer}. Sign as you usually do.` };
    do {
      signatures[index] = await draw({ ...prompt, again }, cancel);
      again = (await ask("vet", { signatures: [...others, signatures[index]] })).flaw;
    } while (again);
  }

  function learn(replacing) {
    showLearning();
    return ask("enrol", { writer, signatures, replace: replacing });
  }

  for (let index = 0; index < REFERENCES; index++) await take(index);
  let model = await learn(replace);
  for (let asked = 0; asked < OUTLIERS_ASKED_AGAIN && model.outliers.length; asked++) {
    try {
      await take(model.outliers[0], "unlike the others", "Skip");
      model = await learn(true);
    } catch (error) {
      if (!session.role) throw error;
      break; // the model in hand is sound
    }
  }
  showEnrolled(model, [["Verify now", () => verify(writer)]]);
}

// One signature from the screen. Cancelling it, leaving it or losing the daemon is a Refusal.
async function draw(prompt, cancel = "Cancel") {
  drawing = true;
  forgetCapture();
  showSheet({ ...prompt, drawable: true });
  write("cancel", cancel);
  const ended = new AbortController();
  let patience;
  try {
    return await new Promise((resolve, reject) => {
      const giveUp = () => reject(new Refusal({ code: "cancelled" }));
      const stirred = (sendable) => {
        $("done").disabled = $("clear").disabled = !sendable;
        clearTimeout(patience);
        patience = setTimeout(giveUp, ABANDONED_MS);
      };
      const pointer = recordPointer(ended.signal, stirred);
      stirred(false);
      shown.addEventListener("notice", giveUp, { signal: ended.signal });
      $("cancel").onclick = giveUp;
      $("clear").onclick = pointer.clear;
      $("done").onclick = () => {
        resolve(pointer.signature());
        pointer.clear();
      };
    });
  } finally {
    clearTimeout(patience);
    ended.abort();
  }
}
