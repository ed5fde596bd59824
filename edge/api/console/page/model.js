// A writer's model in words. docs/methods.md defines the kernels and features that these stand for.

import { counted } from "./words.js";

const KERNELS = {
  "The whole movement": /^(L1|K7|K8|K11|K12)$/,
  "Speed and curves": /^L2$/,
  "Changes of pace": /^L3$/,
  "The path of the pen": /^(L4|K1|K2|K9|K10)$/,
  "Direction and curves": /^L5$/,
  "Pen pressure": /^(L6|K5|K6)$/,
  "The tilt of the pen": /^K[34]$/,
  "The look of the ink": /^K1[3-6]$/,
};

const FEATURES = {
  timing: /^(Tim|PDT|NoP)/,
  speed: /^SMV/,
  size: /^(Wid|Hig|Len|PDL)/,
  proportions: /^(HtoW|WtoH|LtoB|LSto|SSto)/,
  "loops and turns": /^(CVL|CCL|NoC)/,
  "strokes and crossings": /^No[SJ]/,
  "where the ink lies": /^(HWH|VDY|HDX)/,
  "overall shape": /^FFT/,
};

const inWords = (table, name, otherwise) => Object.keys(table).find((words) => table[words].test(name)) ?? otherwise;

// [words, share] for each thing that is compared, the weightiest first.
export function comparisons(kernels) {
  const total = Object.values(kernels).reduce((sum, weight) => sum + weight, 0);
  const shares = new Map();
  for (const [name, weight] of Object.entries(kernels)) {
    const words = inWords(KERNELS, name, "Other traits");
    shares.set(words, (shares.get(words) ?? 0) + weight / total);
  }
  return [...shares].sort(([, a], [, b]) => b - a);
}

export function measurements(features) {
  const kinds = new Intl.ListFormat("en-GB").format(new Set(features.map((name) => inWords(FEATURES, name, "other traits"))));
  return `It also takes ${counted(features.length, "measurement")}, of ${kinds}.`;
}

// A model starts from three to five signatures, and learns up to twelve from later visits.
export function acquaintance({ enrolled, references }) {
  const how = !enrolled ? "Not yet" : references < 5 ? "A little" : references < 8 ? "Fairly well" : "Well";
  return `${how}: ${counted(references, "signature")} on file`;
}
