// A mouse, finger or stylus as a pad.

import { $ } from "./dom.js";
import { showInk, wipe } from "./sheet.js";

const LEAST_STEP_MS = 4; // a gaming mouse reports 8,000 times a second, and a signature holds 30,000 points
const RESTING_PX = 24; // how far a hand creeps while it rests: about 4 mm

// Records from now until `signal` aborts. `changed` hears whether there is a finished stroke to send.
export function recordPointer(signal, changed) {
  const canvas = $("sheet");
  const touching = new Map(); // a stroke for each pointer, as any of them may prove to be the one that writes
  let strokes = [];
  let byStylus = false;

  function add(event, always) {
    const stroke = touching.get(event.pointerId);
    const last = stroke.at(-1);
    if (!always && event.timeStamp - last.time < LEAST_STEP_MS) return;
    const corner = canvas.getBoundingClientRect();
    stroke.push({
      x: event.clientX - corner.left,
      y: event.clientY - corner.top,
      time: Math.max(event.timeStamp, last?.time ?? 0), // when it happened, not when the page got to it
      // A finger's "pressure" is the size of its print. A stylus reports none as it lifts.
      pressure: byStylus ? event.pressure || last?.pressure || 0 : undefined,
    });
  }

  function settle() {
    showInk([...strokes, ...touching.values()]);
    changed(strokes.length > 0);
  }

  const handlers = {
    pointerdown(event) {
      if (event.button !== 0 || (byStylus && event.pointerType !== "pen")) return;
      if (event.pointerType === "pen" && !byStylus) {
        [strokes, byStylus] = [[], true]; // whatever touched before the stylus was the palm
        touching.clear();
      }
      canvas.setPointerCapture(event.pointerId);
      touching.set(event.pointerId, []);
      add(event, true);
      settle();
    },
    pointermove(event) {
      if (!touching.has(event.pointerId)) return;
      const moves = event.getCoalescedEvents?.() ?? []; // all that the device reported since the last frame
      for (const move of moves.length ? moves : [event]) add(move, false);
      settle();
    },
    // Of two things that touch at once, the one that moved further meanwhile is writing and the other is a hand.
    pointerup(event) {
      if (!touching.has(event.pointerId)) return;
      add(event, true);
      const stroke = touching.get(event.pointerId);
      touching.delete(event.pointerId);
      const outran = (other) => {
        const since = Math.max(stroke[0].time, other[0].time);
        return reach(other, since) > Math.max(reach(stroke, since), RESTING_PX);
      };
      if (![...touching.values()].some(outran)) {
        strokes.push(stroke);
        touching.clear();
      }
      settle();
    },
    pointercancel(event) {
      touching.delete(event.pointerId); // the system took it for a palm
      settle();
    },
    contextmenu: (event) => event.preventDefault(), // a resting finger is not a long press
  };
  for (const [name, handler] of Object.entries(handlers)) canvas.addEventListener(name, handler, { signal });

  return {
    clear() {
      [strokes, byStylus] = [[], false];
      touching.clear();
      wipe();
      changed(false);
    },
    // As signature_pad's toData() gives it, which the service reads.
    signature: () => strokes.map((points) => ({ points })),
  };
}

// How far the stroke has strayed from where it was at that time.
function reach(stroke, since) {
  const points = stroke.filter(({ time }) => time >= since);
  return points.reduce((most, { x, y }) => Math.max(most, Math.hypot(x - points[0].x, y - points[0].y)), 0);
}

// Or a finger that lifts while moving starts a fling, and the browser spends the next tap on stopping it.
$("sheet").addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
