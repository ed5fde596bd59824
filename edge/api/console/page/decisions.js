// Every decision and capture that the terminal holds, the newest first.

import { $, fill } from "./dom.js";
import { typedIn } from "./keys.js";
import { ask } from "./link.js";
import { Pager } from "./pager.js";
import { decisionRow, writerRow } from "./rows.js";
import { loaders, show } from "./views.js";

const PAGE = 25;

const pager = new Pager("decision");

export function showDecisionsOf(writer) {
  $("sought").value = writer;
  $("kind").value = $("day").value = "";
  pager.restart();
  show("decisions");
}

loaders.decisions = async () => {
  const page = await pager.load(read);
  if (page) fill("decision-list", page.rows);
};

// The text is a whole name, a request's id, or part of a name. If it is part of several, they are listed.
async function read(before) {
  const text = typedIn("sought");
  if (!text) return readHistory({ before });
  if ((await ask("writers", { writer: text })).writers.length) return readHistory({ before, writer: text });
  const byId = await readHistory({ before, decision: text });
  if (byId.rows.length) return byId;
  const { writers } = await ask("writers", { search: text, limit: PAGE });
  if (writers.length < 2) return readHistory({ before, writer: writers[0]?.writer ?? text });
  return { rows: writers.map((entry) => writerRow(entry, () => choose(entry.writer))) };
}

async function readHistory(which) {
  const [kind, day] = [$("kind").value, $("day").value];
  const wanted = kind === "capture" ? { stream: kind } : { outcome: kind || undefined };
  // The day is the shop's, and the service takes a bare date to be in UTC.
  const span = day ? { since: new Date(`${day}T00:00`), until: new Date(`${day}T23:59:59.999`) } : {};
  const { decisions, captures, next } = await ask("history", { ...which, ...wanted, ...span, limit: PAGE });
  return { rows: (decisions ?? captures).reverse().map(decisionRow), next };
}

function choose(writer) {
  $("sought").value = writer;
  pager.restart();
}

$("day").onclick = () => $("day").showPicker(); // or only its small icon would, and its digits need a keyboard
for (const filter of ["sought", "kind", "day"]) $(filter).oninput = () => pager.restart();
