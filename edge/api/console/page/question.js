// Asking the clerk before anything that is hard to take back, or that the audit trail must put a name to.

import { $, write } from "./dom.js";
import { openKeys, typedIn } from "./keys.js";
import { giveStaffName, staffName } from "./staff.js";
import { after, session, show } from "./views.js";

const PATIENCE_MS = 60_000; // then whoever was asked has gone, and the next person must not answer for them

// True for yes, false for no, and null if nobody answered. `signed` also asks for the clerk's name.
export function question({ title, name, detail, yes, no = "Back", grave, signed, patience = PATIENCE_MS }) {
  write("question-title", title);
  write("question-name", name ?? "");
  write("question-detail", detail);
  write("yes", yes);
  write("no", no);
  $("yes").className = grave ? "grave" : "primary";
  $("signer").hidden = !signed;
  $("staff").value = staffName();
  $("staff").oninput = () => ($("yes").disabled = Boolean(signed) && !typedIn("staff"));
  $("staff").oninput();
  show("question");
  if ($("yes").disabled) openKeys($("staff"));
  return new Promise((answer) => {
    after(patience, () => answer(null));
    session.left.addEventListener("abort", () => answer(null));
    $("no").onclick = () => answer(false);
    $("question-form").onsubmit = (event) => {
      event.preventDefault();
      if (signed) giveStaffName(typedIn("staff"));
      answer(true);
    };
  });
}
