// Enrolling on the screen. The signatures stay in this page, and nothing is stored, until they will all do.

import { shortName } from "./dom.js";
import { awaitCheck, awaitCommit, draw } from "./drawing.js";
import { Refusal, ask, newId } from "./link.js";
import { question } from "./question.js";
import { showResult, showSheet } from "./views.js";
import { counted, describeError } from "./words.js";

const REFERENCES = 5;
const OUTLIERS_ASKED_AGAIN = 3;
const PAUSE_MS = 10 * 60_000; // long enough to serve someone else, or for the daemon to restart
const UNFINISHED = "enrolling"; // in the tab's storage, which outlives a reload

export async function enrolOnScreen(writer, replace) {
  sessionStorage.setItem(UNFINISHED, "yes");
  try {
    return await new Enrolment(writer).complete(replace);
  } finally {
    sessionStorage.removeItem(UNFINISHED);
  }
}

export function reportLostEnrolment() {
  if (!sessionStorage.getItem(UNFINISHED)) return;
  sessionStorage.removeItem(UNFINISHED);
  const detail = "This page was reloaded in the middle of an enrolment. Please start it again.";
  showResult({ tone: "warn", title: "The enrolment was not finished", detail, stays: true });
}

class Enrolment {
  signatures = [];

  constructor(writer) {
    this.writer = writer;
  }

  async complete(replace) {
    const { writer, signatures } = this;
    for (let index = 0; index < REFERENCES; index++) await this.take(index);
    for (let asked = 0; ; asked++) {
      const { outliers } = await this.check("Comparing the signatures…", { signatures, whole: true });
      if (!outliers.length) break;
      if (asked === OUTLIERS_ASKED_AGAIN) throw new Refusal({ code: "unsteady" });
      await this.take(outliers[0], "unlike the others");
    }
    let id = newId();
    return this.pausing((trouble) => {
      if (trouble && trouble.code !== "unreachable") id = newId(); // the same id fetches an answer that was lost
      this.showAllTaken();
      return awaitCommit("Storing the signature…", ask("enrol", { id, writer, signatures, replace }));
    });
  }

  async take(index, again) {
    const others = this.signatures.filter((_, at) => at !== index);
    const sheet = { step: index + 1, of: REFERENCES, taken: this.signatures.length, hint: this.hint() };
    let signature;
    do {
      signature = await this.pausing(() => draw({ ...sheet, again }));
      again = await this.check("Checking…", { signatures: [...others, signature] }, sheet).then(
        ({ flaw }) => flaw,
        (error) => (error.kind === "mistake" ? error.message : Promise.reject(error)), // it costs this one alone
      );
    } while (again);
    this.signatures[index] = signature;
  }

  check(text, fields, sheet) {
    return this.pausing(() => {
      if (sheet) showSheet(sheet);
      else this.showAllTaken();
      return awaitCheck(text, ask("vet", fields));
    });
  }

  hint() {
    return ["Sign as you usually do, ", shortName(this.writer)];
  }

  showAllTaken() {
    showSheet({ step: REFERENCES, of: REFERENCES, hint: this.hint() });
  }

  // Runs the step again for as long as what stops it may pass and the clerk wants to carry on.
  async pausing(step) {
    for (let trouble; ; ) {
      try {
        return await step(trouble);
      } catch (error) {
        const passes = error.kind === "fault" || ["timeout", "cancelled", "busy", "rate_limited"].includes(error.code);
        if (!passes || !this.signatures.length) throw error;
        trouble = error;
      }
      const why = trouble.code === "cancelled" ? "" : `${describeError(trouble).title}. `;
      const answer = await question({
        title: "The enrolment is paused",
        name: this.writer,
        detail: `${why}This page keeps the ${counted(this.signatures.length, "signature")} so far for ten minutes.`,
        yes: "Carry on",
        no: "Discard",
        patience: PAUSE_MS,
      });
      if (!answer) throw new Refusal({ code: answer === null ? "abandoned" : "cancelled" });
    }
  }
}
