// Following a capture on the terminal's pad, whoever asked for it.

import { $ } from "./dom.js";
import { ask } from "./link.js";
import { showInk } from "./sheet.js";
import { showEnrolled, showError, showLearning, showSheet, showVerdict } from "./views.js";

let capture = null;

export function forgetCapture() {
  capture = null;
}

export function followProgress({ id, stage, step, of, reason }) {
  const opened = capture?.id !== id;
  if (opened) capture = { id, taken: (step ?? 1) - 1, again: null, strokes: [], lifted: true };
  if (stage === "again") capture.again = reason;
  if (stage === "captured") Object.assign(capture, { again: null, taken: Math.max(capture.taken, step) });
  if (stage === "learning") return showLearning();
  if (stage !== "signing" || opened) {
    Object.assign(capture, { strokes: [], lifted: true });
    const title = of ? `Signature ${step} of ${of}` : "Please sign";
    showSheet({ ...capture, title, hint: "Sign on the pad, as you usually do.", step, of });
    for (const [button, action] of [["done", "finish"], ["clear", "clear"], ["cancel", "cancel"]]) {
      // A press that comes too late is refused, and the capture's own end is what the screen shows.
      $(button).onclick = () => ask(action, { id }).catch(() => {});
    }
  }
  $("done").disabled = $("clear").disabled = stage !== "signing";
}

export function followInk({ points }) {
  if (!capture) return;
  for (const point of points) {
    if (point && capture.lifted) capture.strokes.push([]);
    if (point) capture.strokes.at(-1).push({ x: point[0], y: -point[1] });
    capture.lifted = !point;
  }
  showInk(capture.strokes, true);
}

export function followEnd({ request, data, error }) {
  forgetCapture();
  if (error) showError(error);
  else if (request === "enrol") showEnrolled(data);
  else showVerdict(data);
}
