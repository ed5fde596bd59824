// The first tab: whose signature to take. Beside the form are the latest decisions, or the names that match.

import { $, fill, write } from "./dom.js";
import { typedIn } from "./keys.js";
import { ask } from "./link.js";
import { decisionRow, writerRow } from "./rows.js";
import { enrol, verify } from "./signing.js";
import { loaders, refresh, session } from "./views.js";

const ROWS = 12;

loaders.start = async () => {
  const search = typedIn("writer");
  const rows = search
    ? (await ask("writers", { search, limit: ROWS })).writers.map((entry) => writerRow(entry, () => choose(entry.writer)))
    : (await ask("history", { before: 0, limit: ROWS })).decisions.reverse().map(decisionRow);
  if (search !== typedIn("writer") || session.view !== "start") return;
  write("beside-title", search ? "Names that match" : "Recent decisions");
  $("beside").dataset.empty = search ? "Nobody has this name yet." : "No decisions yet. Enrol a writer, then verify them.";
  fill("beside", rows);
};

function choose(writer) {
  $("writer").value = writer;
  refresh();
}

$("writer").oninput = refresh;
$("start-form").onsubmit = (event) => {
  event.preventDefault();
  const [writer, prompt] = [typedIn("writer"), typedIn("purpose") || undefined];
  $("writer").value = $("purpose").value = ""; // or the next scan would be added to this name
  if (event.submitter.value === "verify") verify(writer, prompt);
  else enrol(writer);
};
