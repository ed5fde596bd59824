// Typing: keys on the screen for a kiosk that has none, and a scanner that types wherever the focus is.

import { $, element, write } from "./dom.js";
import { session, show } from "./views.js";

const LETTERS = ["qwertyuiop", "asdfghjkl'", "zxcvbnm-"];
const SYMBOLS = ["àáâäãåæçèé", "êëíîïñóôöø", "úüł@_/£€"];
const DIGITS = ["789", "456", "123"];
const KIOSK = matchMedia("(max-height: 640px)"); // many small touch screens pass for a mouse

let field = null;
let shifted = false;
let symbols = false;

// A scanner or a paste may bring tabs and line breaks, which no name holds.
export const typedIn = (id) => $(id).value.replace(/\p{Cc}+/gu, " ").trim();

export function openKeys(input) {
  [field, shifted, symbols] = [input, false, false];
  layOut();
  $("keys").hidden = false;
  field.focus();
  field.scrollIntoView({ block: "nearest" });
}

function closeKeys() {
  $("keys").hidden = true;
}

function layOut() {
  const key = (label, onclick, more) => element("button", { onclick, tabIndex: -1, ...more }, label);
  const typing = (text) => Array.from(text, (letter) => key(letter, () => type(letter)));
  const [top, middle, bottom] = (symbols ? SYMBOLS : LETTERS).map((row) => typing(shifted ? row.toUpperCase() : row));
  const digits = DIGITS.map((row) => typing(row).map((each) => Object.assign(each, { className: "digit" })));
  write(
    "keys",
    ...top, ...digits[0], ...middle, ...digits[1],
    key("⇧", () => switchTo(!shifted, symbols), { ariaLabel: "Shift", ariaPressed: shifted, className: "mode" }),
    ...bottom,
    key("⌫", rubOut, { ariaLabel: "Backspace", className: "mode" }),
    ...digits[2],
    key(symbols ? "abc" : "àé@", () => switchTo(shifted, !symbols), { className: "mode double" }),
    key("Space", () => type(" "), { className: "space" }),
    ...typing(symbols ? "$&" : ",."),
    key("Hide keys", closeKeys, { className: "mode double closes" }),
    key("0", () => type("0"), { className: "digit triple" }),
  );
  for (const each of $("keys").children) each.classList.toggle("repeats", !each.matches(".closes"));
}

function switchTo(...modes) {
  [shifted, symbols] = modes;
  layOut();
}

function type(text) {
  if (field.value.length < field.maxLength) put(text, field.selectionStart);
  if (shifted || symbols) switchTo(false, false);
}

function rubOut() {
  const { value, selectionStart: start, selectionEnd: end } = field;
  put("", start < end ? start : start - ([...value.slice(0, start)].at(-1)?.length ?? 0));
}

function put(text, from) {
  field.setRangeText(text, from, field.selectionEnd, "end");
  field.dispatchEvent(new Event("input"));
}

$("keys").onpointerdown = (event) => event.preventDefault(); // the field keeps its focus and its caret

// On the way down, so that a button which opens the keys for the next view has the last word.
document.addEventListener("click", ({ target, pointerType }) => {
  if (target.matches("input[inputmode=none]") && (pointerType !== "mouse" || KIOSK.matches)) openKeys(target);
  else if (!target.closest("#keys")) closeKeys();
}, { capture: true });

addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  closeKeys();
  const isText = [...key].length === 1 && key !== " " && !ctrlKey && !metaKey;
  if (!isText || target.matches("input:not([type=radio]), select") || session.role !== "staff") return;
  if (["result", "sale"].includes(session.view)) show("start");
  const input = [...$(session.view).querySelectorAll("input[inputmode=none]")].find((each) => each.offsetParent);
  input?.focus();
  input?.select();
});
