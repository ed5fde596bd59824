// What a finger does that a mouse does not.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PX = 40;

let last = null;

// The first tap may change the screen, so the second would land on something that nobody chose.
function dropSecondTap(event) {
  if (event.type === "click" && !event.detail) return; // from a key
  const soon = last && Math.abs(event.timeStamp - last.timeStamp) < DOUBLE_TAP_MS;
  const near = soon && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_TAP_PX;
  const repeats = [event, last].every((tap) => tap?.target.closest(".repeats, input"));
  if (near && !repeats) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") last = event;
  else last = null;
}

// A browser makes no click of a tap while something else, such as a resting hand, touches the screen.
function clickBesideAHand({ isPrimary, pointerType, target, clientX, clientY }) {
  const button = target.closest("#signing button");
  if (pointerType === "touch" && !isPrimary && button === document.elementFromPoint(clientX, clientY)) button?.click();
}

for (const type of ["pointerdown", "click"]) addEventListener(type, dropSecondTap, { capture: true });
addEventListener("pointerup", clickBesideAHand);
