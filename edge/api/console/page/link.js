// The page's end of the daemon: requests, and the stream of events.

const RECONNECT_MS = 1000;

export class Refusal extends Error {
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, details);
  }
}

// The token leaves the address bar, where a customer could read it, and lasts as long as the tab.
function takeToken() {
  const given = /^#token=(.+)/.exec(location.hash);
  if (given) {
    sessionStorage.setItem("token", given[1]);
    history.replaceState(null, "", "/");
  }
  return sessionStorage.getItem("token") ?? "";
}

async function call(path, options) {
  const headers = { Authorization: `Bearer ${decodeURIComponent(takeToken())}` };
  const response = await fetch(path, { headers, ...options });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

// The response's data. An error is thrown as a Refusal.
export async function ask(action, fields) {
  const body = JSON.stringify({ id: `console-${crypto.randomUUID()}`, ...fields });
  const response = await (await call(`ask/${action}`, { method: "POST", body })).json();
  if (response.error) throw new Refusal(response.error);
  return response.data;
}

// Calls the handler that each event names, for ever, and `handlers.lost` whenever the stream breaks.
export async function listen(handlers) {
  for (;;) {
    try {
      let unfinished = "";
      const reader = (await call("events")).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let read; !(read = await reader.read()).done; ) {
        const lines = (unfinished + read.value).split("\n");
        unfinished = lines.pop();
        // Apart from this loop, so that a handler's fault cannot pass for a broken stream.
        for (const event of lines.map(JSON.parse)) queueMicrotask(() => handlers[event.event](event));
      }
      handlers.lost(new Error("the stream ended"));
    } catch (error) {
      handlers.lost(error);
    }
    await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
  }
}
