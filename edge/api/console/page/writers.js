// The writers, a page at a time, and what the terminal knows of each.

import { showDecisionsOf } from "./decisions.js";
import { $, badge, element, facts, fill, setShare, shortName, write } from "./dom.js";
import { typedIn } from "./keys.js";
import { ask } from "./link.js";
import { acquaintance, comparisons, measurements } from "./model.js";
import { Pager } from "./pager.js";
import { question } from "./question.js";
import { writerRow } from "./rows.js";
import { capture, enrolAnew, verify } from "./signing.js";
import { staffName } from "./staff.js";
import { complain, goBack, loaders, may, refresh, session, toast } from "./views.js";
import { counted, duration, moment } from "./words.js";

const PAGE = 25;
const LAST_VISITS = 3;
const SHORT_NAME = 20; // letters, which always fit the heading
const LOCK_TICK_MS = 1000;

const pager = new Pager("writer");
let chosen = null;
let tick;

loaders.writers = async () => {
  const search = typedIn("find") || undefined;
  const page = await pager.load(async (after) => {
    const { writers, next } = await ask("writers", { search, after, limit: PAGE });
    const { writer } = writers.find((entry) => entry.writer === chosen) ?? writers[0] ?? {};
    const [person] = writer ? (await ask("writers", { writer, details: true }).catch(undescribed)).writers : [];
    return { rows: writers, next, person: person ?? writers.find((entry) => entry.writer === writer) };
  });
  if (!page) return;
  const { rows, person } = page;
  const hadFocus = $("writer-list").contains(document.activeElement);
  chosen = person?.writer;
  fill("writer-list", rows.map((entry) => writerRow(entry, () => choose(entry.writer), entry.writer === chosen)));
  if (hadFocus) $("writer-list").querySelector("[aria-current]")?.focus({ preventScroll: true });
  $("person").hidden = !person;
  if (person) describe(person);
  else write("person-name");
  clearTimeout(tick);
  if (rows.some((entry) => entry.retry_after_s)) tick = setTimeout(() => session.view === "writers" && refresh(), LOCK_TICK_MS);
};

// Someone whose model is damaged must still be listed, so that they can be enrolled anew or erased.
function undescribed(error) {
  complain(error);
  return { writers: [] };
}

function choose(writer) {
  chosen = writer;
  $("model").open = false;
  refresh();
}

function describe(person) {
  const { writer, enrolled, locked, conflict, retry_after_s: wait, enrolled_at: at, enrolled_on: on } = person;
  const { last_accepts: accepts = [], last_seen: seen, kernels = {}, features = [] } = person;
  const visits = new Set([...accepts, seen].filter((time) => time && time !== at).reverse().map(moment));
  write("person-name", shortName(writer));
  fill("person-facts", facts({
    "Lock": locked && [badge("bad", "Locked"), wait ? ` ${duration(wait)} left` : " until staff unlock it"],
    "Conflict": conflict && "Two terminals enrolled this name. Enrol them anew.",
    "Known": "references" in person && acquaintance(person),
    [enrolled ? "Enrolled" : "First seen"]: at && `${moment(at)}${on ? `, at ${on}` : ""}`,
    "Last visits": [...visits].slice(0, LAST_VISITS).join(", ") || "None yet",
    "Disputed": person.disputes && counted(person.disputes, "signature"),
    "Whole name": writer.length > SHORT_NAME && element("span", { dir: "auto" }, writer),
  }));
  $("model").hidden = !features.length;
  fill("comparisons", comparisons(kernels).map(([words, share]) => {
    const bar = element("div", { className: "track" }, setShare(element("i", {}), share));
    return element("li", {}, words, bar, `${Math.round(100 * share)}%`);
  }));
  write("measurements", measurements(features));
  // Each button keeps its place whatever the writer's state, so that none slides under a finger.
  write("person-sign", enrolled ? "Verify" : "Sign");
  $("person-sign").onclick = () => (enrolled ? verify : capture)(writer);
  $("person-decisions").onclick = () => showDecisionsOf(writer);
  $("unlock").disabled = !locked;
  for (const [power, act] of Object.entries({ unlock, replace: enrolAnew, erase })) {
    Object.assign($(power), { hidden: !may(power), onclick: () => act(writer) });
  }
}

async function unlock(writer) {
  const asked = { title: "Unlock this person?", name: writer, detail: "They can sign again at once.", yes: "Unlock them" };
  if (!staffName()) {
    const answer = await question({ ...asked, signed: true });
    goBack();
    if (!answer) return;
  }
  await ask("unlock", { writer }).then(() => toast("good", `Unlocked ${writer}.`), complain);
}

async function erase(writer) {
  const detail = "Their name and signatures are removed for good, from every terminal.";
  const answer = await question({ title: "Erase this person?", name: writer, detail, yes: "Erase for good", grave: true, signed: true });
  goBack();
  if (answer) await ask("erase", { writer }).then(() => toast("good", "Erased. Their name and signatures are gone."), complain);
}

$("find").oninput = () => pager.restart();
