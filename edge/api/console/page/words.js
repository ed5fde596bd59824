// The service's short reasons and codes, as sentences for whoever stands at the screen.

export const OUTCOMES = {
  accept: { tone: "good", title: "Accepted" },
  reject: { tone: "bad", title: "Rejected" },
  retry: { tone: "warn", title: "Sign again" },
};

const REASONS = {
  shape: "The shape differs from the enrolled signature.",
  rhythm: "The rhythm differs from the enrolled signature.",
  speed: "The speed differs from the enrolled signature.",
  pauses: "The pauses differ from the enrolled signature.",
  proportions: "The proportions differ from the enrolled signature.",
  "stroke count": "The number of strokes differs from the enrolled signature.",
  replay: "It is a copy of an earlier signature.",
  "no ink": "Nothing was written.",
  dot: "That was only a dot.",
  "too short": "That was too short.",
  "too long": "That took too long.",
  "too simple": "That is too easy to copy: use your full signature.",
  "cut short": "The pen was still down.",
  "timed out": "Time ran out.",
  "lost samples": "Part of the ink was lost.",
  "pad unplugged": "The pad was unplugged.",
  "pad fault": "The pad sent unusable ink.",
  "unlike the others": "It was unlike the others.",
};

const ERRORS = {
  unknown_writer: "Not enrolled",
  writer_exists: "Already enrolled",
  locked: "Locked",
  conflict: "Enrolled twice, on different terminals",
  timeout: "Nobody signed",
  busy: "The terminal is busy",
  pad_absent: "The pad is not ready",
};

export function sentence(text) {
  return text ? `${text[0].toUpperCase()}${text.slice(1)}.` : "";
}

export const explain = (reason) => REASONS[reason] ?? sentence(reason);

export const headline = (code) => ERRORS[code] ?? "That did not work";

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function describeModel({ references, kernels, features }) {
  const counts = { signature: references, kernel: Object.keys(kernels).length, feature: features.length };
  return Object.entries(counts).map(([noun, count]) => counted(count, noun)).join(" · ");
}
