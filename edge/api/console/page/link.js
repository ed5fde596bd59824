// The page's end of the daemon: its token, requests, and the stream of events.

import { staffName } from "./staff.js";

const RECONNECT_MS = 1000;
const SILENCE_MS = 5000; // the daemon sends its state every 2 s, so one that is silent for this long is stuck

export class Refusal extends Error {
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, details);
  }
}

// The token leaves the address bar, where a customer could read it, and lasts as long as the tab.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (given === null) return false;
  sessionStorage.clear();
  sessionStorage.setItem("token", given.trim());
  history.replaceState(null, "", "/");
  return true;
}

takeToken();
// Another token may have fewer rights, so nothing that this one was shown may stay.
addEventListener("hashchange", () => {
  if (!takeToken()) return;
  document.body.hidden = true;
  location.reload();
});

// Whatever goes wrong while it sends the request or `read`s the response is thrown as a Refusal.
async function call(path, options, read) {
  const token = sessionStorage.getItem("token") ?? "";
  if (!/^[!-~]+$/.test(token)) throw new Refusal({ code: "bad_token" }); // no header could carry it
  try {
    const response = await fetch(path, { headers: { Authorization: `Bearer ${token}` }, ...options });
    if (!response.ok) throw new Refusal((await response.json()).error);
    return await read(response);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal({ code: "unreachable", kind: "fault" });
  }
}

const OWN = `console-${crypto.randomUUID().slice(0, 13)}-`;
let asked = 0;

export const newId = () => OWN + ++asked;

// Whether this page made the request, and so hears how it ends from the response.
export const isOwn = (id) => String(id).startsWith(OWN);

// The response's data.
export function ask(action, fields) {
  const body = JSON.stringify({ id: newId(), staff: staffName() || undefined, ...fields });
  return call(`v1/${action}`, { method: "POST", body }, async (response) => (await response.json()).data);
}

// Calls the handler that each event names, for ever, and `handlers.lost` whenever the stream breaks.
export async function listen(handlers) {
  for (;;) {
    const stuck = new AbortController();
    let watchdog;
    const expectNews = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => stuck.abort(), SILENCE_MS);
    };
    expectNews();
    await call("events", { signal: stuck.signal }, async (response) => {
      for await (const event of eventsIn(response)) {
        expectNews();
        // Apart from this loop, so that a handler's fault cannot pass for a broken stream.
        queueMicrotask(() => handlers[event.event](event));
      }
      throw new Error("the stream ended");
    }).catch(handlers.lost);
    clearTimeout(watchdog);
    await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
  }
}

async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let read, unfinished = ""; !(read = await reader.read()).done; ) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
