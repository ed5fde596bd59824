// The clerk's own name, which goes into the audit trail with every request.

const KEPT_MS = 10 * 60_000; // from when it was last given. After that, someone else may be at the counter

let name = "";
let givenAt = 0;

export const staffName = () => (Date.now() - givenAt < KEPT_MS ? name : "");

export function giveStaffName(given) {
  [name, givenAt] = [given, Date.now()];
}
