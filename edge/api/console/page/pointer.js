// A mouse, finger or stylus as a pad.

import { $ } from "./dom.js";
import { showInk, wipe } from "./sheet.js";

const LEAST_STEP_MS = 4; // a gaming mouse reports 8,000 times a second, and a signature holds 30,000 points

// Records from now until `signal` aborts. `changed` hears whether there is a finished stroke to send.
export function recordPointer(signal, changed) {
  const canvas = $("sheet");
  let strokes = [];
  let down = null; // the one pointer that is writing
  let byStylus = false;

  function add(event, always) {
    const stroke = strokes.at(-1);
    const last = stroke.at(-1);
    if (!always && event.timeStamp - last.time < LEAST_STEP_MS) return;
    stroke.push({
      x: event.clientX - down.corner.left,
      y: event.clientY - down.corner.top,
      time: Math.max(event.timeStamp, last?.time ?? 0), // when it happened, not when the page got to it
      // A finger's "pressure" is the size of its print. A stylus reports none as it lifts.
      pressure: byStylus ? event.pressure || last?.pressure || 0 : undefined,
    });
  }

  function settle() {
    showInk(strokes);
    changed(!down && strokes.length > 0);
  }

  const handlers = {
    pointerdown(event) {
      if (event.button !== 0) return;
      if (event.pointerType === "pen" && !byStylus) {
        [strokes, down, byStylus] = [[], null, true]; // whatever touched before the stylus was the palm
      }
      if (down || (byStylus && event.pointerType !== "pen")) return;
      canvas.setPointerCapture(event.pointerId);
      down = { id: event.pointerId, corner: canvas.getBoundingClientRect() };
      strokes.push([]);
      add(event, true);
      settle();
    },
    pointermove(event) {
      if (event.pointerId !== down?.id) return;
      const moves = event.getCoalescedEvents?.() ?? []; // all that the device reported since the last frame
      for (const move of moves.length ? moves : [event]) add(move, false);
      settle();
    },
    pointerup(event) {
      if (event.pointerId !== down?.id) return;
      add(event, true);
      down = null;
      settle();
    },
    pointercancel(event) {
      if (event.pointerId !== down?.id) return;
      strokes.pop(); // the system took it for a palm
      down = null;
      settle();
    },
    contextmenu: (event) => event.preventDefault(), // a resting finger is not a long press
  };
  for (const [name, handler] of Object.entries(handlers)) canvas.addEventListener(name, handler, { signal });

  return {
    clear() {
      [strokes, down, byStylus] = [[], null, false];
      wipe();
      changed(false);
    },
    // As signature_pad's toData() gives it, which the service reads.
    signature: () => strokes.map((points) => ({ points })),
  };
}
