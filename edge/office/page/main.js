import "./erasures.js";
import "./terminals.js";
import { $ } from "./dom.js";
import { refresh, session, show } from "./views.js";

const REFRESH_MS = 5000;

for (const tab of $("tabs").children) tab.onclick = () => show(tab.dataset.view);
// An open sale is not read again, as each look at its ink is logged.
setInterval(() => document.hidden || session.view === "sale" || refresh(), REFRESH_MS);
show("sales");
