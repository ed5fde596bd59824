// Wiring: the daemon's events and the person's taps, to the views.

import { loadDecisions } from "./decisions.js";
import { $, write } from "./dom.js";
import { listen } from "./link.js";
import { followEnd, followInk, followProgress, forgetCapture } from "./pad.js";
import { enrol, isDrawing, verify } from "./signing.js";
import { session, show, showError, showHome, showNotice, shown } from "./views.js";
import { sentence } from "./words.js";
import { loadWriters } from "./writers.js";

const REFRESH_MS = 300;
const LIGHTS = {
  pad: { ready: ["good", "Pad ready"], absent: ["bad", "Pad absent"], none: ["", "No pad"] },
  broker: { connected: ["good", "Broker online"], disconnected: ["bad", "Broker offline"], none: ["", "No broker"] },
};
const LOADERS = { start: loadDecisions, writers: loadWriters, decisions: loadDecisions };

let refreshing = null;

function refresh() {
  const view = session.view;
  LOADERS[view]?.().catch((error) => error.code && session.view === view && showError(error));
}

function showState(state) {
  write("terminal", state.terminal);
  for (const [part, lights] of Object.entries(LIGHTS)) {
    const [tone, text] = lights[state[part]];
    $(part).className = `light ${tone}`;
    write(part, text);
  }
  $("lights").hidden = false;
  const ready = state.pad === "ready";
  if ($("on-pad").disabled === ready) $(ready ? "on-pad" : "on-screen").checked = true;
  $("on-pad").disabled = !ready;
}

function showLoss({ code, message }) {
  session.role = null;
  forgetCapture();
  $("lights").hidden = true;
  if (code === "bad_token") showNotice("This page needs its token", "Open the address that “penward console” prints.");
  else if (code) showNotice("This page cannot connect", sentence(message));
  else showNotice("The terminal is not answering", "This page will carry on as soon as it does.");
}

const unlessDrawing = (handler) => (event) => isDrawing() || handler(event);

$("on-pad").disabled = true;
$("start-form").onsubmit = (event) => {
  event.preventDefault();
  ({ verify, enrol })[event.submitter.value]($("writer").value.trim());
};
for (const tab of $("tabs").children) tab.onclick = () => show(tab.dataset.view);
for (const view in LOADERS) shown.addEventListener(view, refresh);

listen({
  hello({ role, may }) {
    Object.assign(session, { role, may });
    showHome();
  },
  changed() {
    refreshing ??= setTimeout(() => {
      refreshing = null;
      refresh();
    }, REFRESH_MS);
  },
  state: showState,
  progress: unlessDrawing(followProgress),
  ink: unlessDrawing(followInk),
  ended: unlessDrawing(followEnd),
  lost: showLoss,
});
