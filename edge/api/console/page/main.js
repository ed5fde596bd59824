// Wiring: the daemon's events to the views.

import "./start.js";
import "./taps.js";
import "./writers.js";
import { $, write } from "./dom.js";
import { reportLostEnrolment } from "./enrolment.js";
import { listen } from "./link.js";
import { followEnd, followInk, followProgress, forgetEnded, loseCapture } from "./pad.js";
import { goBack, refresh, session, show } from "./views.js";
import { describeError } from "./words.js";

const GATHER_MS = 200; // a burst of changes is one refresh
const REFRESH_MS = 15_000; // for what no event tells of, such as a lock that the fleet brings
const LIGHTS = {
  pad: { ready: ["good", "Pad ready"], absent: ["bad", "Pad absent"], none: ["", "No pad"] },
  broker: { connected: ["good", "Broker online"], disconnected: ["bad", "Broker offline"], none: ["", "No broker"] },
};
const SILENT = { title: "The terminal is not answering", detail: "This page will carry on as soon as it does." };

let gathering = null;

function greet({ role, may }) {
  if (session.role && session.role !== role) return location.reload();
  const isFirst = !session.role;
  Object.assign(session, { role, may });
  document.body.className = role;
  setConnected(true);
  if (!isFirst) return refresh();
  goBack();
  reportLostEnrolment();
}

function showState(state) {
  write("terminal", state.terminal);
  for (const [part, lights] of Object.entries(LIGHTS)) {
    const [tone, text] = lights[state[part]];
    $(part).className = `light ${tone}`;
    write(part, text);
  }
  const ready = state.pad === "ready";
  if ($("on-pad").disabled === ready) $(ready ? "on-pad" : "on-screen").checked = true;
  $("on-pad").disabled = !ready;
}

function noteChange({ request }) {
  if (request === "erase") {
    for (const field of ["writer", "find", "sought"]) $(field).value = "";
    forgetEnded();
    if (session.view === "result") goBack();
  }
  gathering ??= setTimeout(() => {
    gathering = null;
    refresh();
  }, GATHER_MS);
}

// The view stays as it is under the notice, so whatever was half done goes on afterwards.
function showLoss(error) {
  const { title, detail } = error.code === "unreachable" ? SILENT : describeError(error);
  write("loss-title", title);
  write("loss-detail", detail);
  setConnected(false);
  loseCapture();
}

function setConnected(connected) {
  $("loss").hidden = connected;
  document.body.classList.toggle("lost", !connected);
}

for (const tab of $("tabs").children) tab.onclick = () => show(tab.dataset.view);
setInterval(() => $("loss").hidden && refresh(), REFRESH_MS);

listen({
  hello: greet,
  state: showState,
  changed: noteChange,
  progress: followProgress,
  ink: followInk,
  ended: followEnd,
  lost: showLoss,
});
