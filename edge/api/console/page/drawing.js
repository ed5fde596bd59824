// Taking one signature on the screen, and waiting for the daemon's answer to it.

import { $ } from "./dom.js";
import { Refusal } from "./link.js";
import { recordPointer } from "./pointer.js";
import { session, showBusy, showSheet, toast } from "./views.js";

const ABANDONED_MS = 30_000; // then the ink goes, before someone else walks up

// Cancelling it, or leaving it alone, is a Refusal.
export async function draw(sheet) {
  showSheet({ ...sheet, drawable: true });
  const ended = new AbortController();
  let patience;
  try {
    return await new Promise((resolve, reject) => {
      const stirred = (sendable) => {
        $("done").disabled = $("clear").disabled = !sendable;
        clearTimeout(patience);
        patience = setTimeout(() => reject(new Refusal({ code: "timeout", message: "nobody signed within 30 s" })), ABANDONED_MS);
      };
      const pointer = recordPointer(AbortSignal.any([ended.signal, session.left]), stirred);
      stirred(false);
      session.left.addEventListener("abort", () => clearTimeout(patience));
      $("cancel").onclick = () => reject(new Refusal({ code: "cancelled" }));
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

// For a request that changes nothing, so Cancel can simply stop waiting.
export function awaitCheck(text, answer) {
  showBusy(text);
  return new Promise((resolve, reject) => {
    $("cancel").onclick = () => reject(new Refusal({ code: "cancelled" }));
    answer.then(resolve, reject);
  });
}

// For a request that the daemon will carry out whatever the page does now.
export function awaitCommit(text, answer) {
  showBusy(text);
  $("cancel").onclick = () => toast("warn", "Too late to cancel: the signature has been sent.");
  return answer;
}
