// The service's reasons and codes, as sentences for whoever stands at the screen.

export const OUTCOMES = {
  accept: { tone: "good", title: "Accepted" },
  reject: { tone: "bad", title: "Rejected" },
  retry: { tone: "warn", title: "Not read" },
  capture: { tone: "plain", title: "Not judged" },
};

const REJECTS = {
  shape: "The shape differs",
  rhythm: "The rhythm differs",
  speed: "The speed differs",
  pauses: "The pauses differ",
  proportions: "The proportions differ",
  "stroke count": "The number of strokes differs",
};

// What went wrong, and what to do about it the next time.
const RETRIES = {
  replay: ["It is a copy of an earlier signature.", "Write it afresh."],
  "no ink": ["Nothing was written.", "Write your signature before you press Done."],
  dot: ["That was only a dot.", "Write your whole signature."],
  "too short": ["That was too short.", "Write your whole signature."],
  "too long": ["That took too long.", "Write it in one go, and lift the pen."],
  "too simple": ["That is too easy to copy.", "Write your full signature, not a mark."],
  "cut short": ["The pen was still down.", "Lift it before you press Done."],
  "timed out": ["Time ran out.", "Write it in one go."],
  "lost samples": ["Part of the ink was lost.", "Keep to the middle, and press evenly."],
  "pad unplugged": ["The pad was unplugged.", "Ask staff to check its cable."],
  "pad fault": ["The pad sent unusable ink.", "Ask staff to check the pad."],
  "upside down": ["The signature was upside down.", "Turn the pad to face you."],
  mirrored: ["The signature came out mirrored.", "Ask staff to check the pad's settings."],
  "axes swapped": ["The signature came out on its side.", "Turn the pad to face you."],
  "unlike the others": ["It was unlike the others.", "Write it as you usually do."],
};

// A title, then advice for the clerk where the service's own is meant for a programmer.
const ERRORS = {
  unknown_writer: ["Not enrolled"],
  writer_exists: ["Already enrolled", "Verify them, or use another name."],
  look_alike: ["That name is taken"],
  locked: ["Locked"],
  conflict: ["Enrolled twice", "Two terminals enrolled this name. Enrol them anew, or erase the name."],
  timeout: ["Nobody signed"],
  cancelled: ["Cancelled"],
  bad_references: ["The signature will not do"],
  unsteady: ["Not enrolled", "The signatures differ too much from each other, so nothing was stored."],
  abandoned: ["Not enrolled", "The enrolment was left for ten minutes, so its signatures were discarded."],
  busy: ["The terminal is busy"],
  pad_absent: ["The pad is not ready", "Check its cable."],
  no_pad: ["There is no pad", "Sign on the screen."],
  no_capture: ["Too late", "The signature had ended already."],
  unlike: ["Not confirmed", "If you are sure who signed, enrol them anew."],
  admin_off: ["Not allowed here", "Ask whoever manages this terminal."],
  no_ink: ["The signature is not kept"],
  interrupted: ["The terminal was interrupted", "Try again."],
  unreachable: ["The terminal did not answer", "Check whether it was done before you try again."],
  bad_token: ["This page needs its token", "Open the whole address that “penward console” prints."],
};

const ABOUT_THE_NAME = ["unknown_writer", "writer_exists", "locked", "conflict"];

export const sentence = (text) => (text ? `${text[0].toUpperCase()}${text.slice(1)}.` : "");

const joined = (...sentences) => sentences.filter(Boolean).join(" ");

export const explainBriefly = (reason) => sentence(REJECTS[reason]) || (RETRIES[reason]?.[0] ?? sentence(reason));

export const explain = (reason) => (REJECTS[reason] ? `${REJECTS[reason]} from the signature on file.` : explainBriefly(reason));

export const advise = (reason) => joined(explain(reason), RETRIES[reason]?.[1]);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const duration = (seconds) => (seconds < 100 ? `${seconds} s` : `${Math.ceil(seconds / 60)} min`);

export const describeLock = (seconds) => (seconds ? `Locked for ${duration(seconds)}.` : "Locked until staff unlock it.");

export const describeGathering = (references) => `They have ${counted(references, "signature")} on file, too few to check against.`;

export function moment(time) {
  const [date, now] = [new Date(time), new Date()];
  const clock = date.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  if (date.toDateString() === now.toDateString()) return `Today ${clock}`;
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString([], { day: "numeric", month: "short", year })} ${clock}`;
}

// With `name`, the screen shows whom it is about, so a problem that only repeats the title is left out.
export function describeError({ code, message = "", advice, retry_after_s: wait, look_alike: alike, references }, role, name) {
  const [title = "That did not work", ownAdvice] = ERRORS[code] ?? [];
  if (role === "customer" && code !== "no_capture") {
    return { tone: "warn", title, detail: code === "cancelled" ? "Nothing was signed." : "Please ask a member of staff." };
  }
  let problem = sentence(advice ? message.slice(0, -`: ${advice}`.length) : message);
  if (code === "no_capture" || code === "bad_token" || (name && ABOUT_THE_NAME.includes(code))) problem = "";
  let detail = joined(problem, ownAdvice ?? sentence(advice));
  if (code === "locked") detail = joined(problem || "There were too many rejects in a row.", describeLock(wait));
  if (code === "unknown_writer" && references) detail = joined(problem, describeGathering(references));
  if (alike) detail = `It looks the same as “${alike}”, who is known already.`;
  return { tone: "warn", title, name, detail };
}

// How a request ended: its `data`, with the writer's lock beside a decision, or its `error`.
export function describeEnd({ request, data, error }, role) {
  if (error) return describeError(error, role);
  if (request === "verify") return role === "staff" ? forStaff(data) : forCustomer(data);
  if (role === "customer") return { tone: "good", title: "Thank you", detail: "Your signature has been taken." };
  const name = data.writer;
  if (request === "capture") return { tone: "plain", title: "Signature taken", name, detail: "It was not judged." };
  if (!data.outliers.length) return { tone: "good", title: "Enrolled", name, detail: "Their signature is on file." };
  const detail = "The signatures differ a lot, and the odd ones were left out. It is best to enrol them anew.";
  const title = Object.keys(data.kernels).length ? "Enrolled, but unsteady" : "Not enrolled yet";
  return { tone: "warn", title, name, detail, stays: true };
}

function forStaff({ outcome, reason, writer, score, threshold, next, locked, retry_after_s: wait }) {
  const then = locked ? describeLock(wait) : outcome === "reject" && next === "call_staff" && "Check other proof of who they are.";
  const detail = outcome === "accept" ? "The signature matches." : joined(outcome === "retry" ? advise(reason) : explain(reason), then);
  const { tone, title } = OUTCOMES[outcome];
  return { tone, title: locked ? `${title}, and now locked` : title, name: writer, detail, score, threshold };
}

// The pad has stopped listening, so nothing here says to sign now.
function forCustomer({ outcome, reason, next, locked }) {
  if (outcome === "accept") return { ...OUTCOMES.accept, detail: "Thank you." };
  const shown = outcome === "reject" ? { tone: "bad", title: "Not accepted" } : OUTCOMES.retry;
  if (locked) return { ...shown, detail: "Signing is now locked. Please ask a member of staff." };
  const then = next === "call_staff" ? "Please ask a member of staff." : "Please wait until this screen asks you to sign.";
  return { ...shown, detail: joined(advise(reason), then) };
}
