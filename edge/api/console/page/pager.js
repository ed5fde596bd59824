// A list that is read a page at a time, from cursors that only lead onwards.

import { $ } from "./dom.js";
import { refresh } from "./views.js";

export class Pager {
  #cursors = [0]; // for each page up to the one shown
  #turn = 0;

  // `name` starts the ids of the list and of its pager's parts.
  constructor(name) {
    this.part = (part) => $(`${name}-${part}`);
    this.part("previous").onclick = () => this.#go(this.#cursors.slice(0, -1));
  }

  restart() {
    this.#go([0]);
  }

  // `read` takes a cursor and gives {rows, next}. Null if a later read has overtaken this one.
  async load(read) {
    const turn = ++this.#turn;
    const page = await read(this.#cursors.at(-1));
    if (turn !== this.#turn || !this.part("list").offsetParent) return null;
    const number = this.#cursors.length;
    if (!page.rows.length && number > 1) {
      this.#go(this.#cursors.slice(0, -1)); // its last row was erased
      return null;
    }
    this.part("page").textContent = `Page ${number}`;
    this.part("previous").disabled = number === 1;
    this.part("next").disabled = !page.next;
    this.part("next").onclick = () => this.#go([...this.#cursors, page.next]);
    return page;
  }

  #go(cursors) {
    this.#cursors = cursors;
    this.part("previous").disabled = this.part("next").disabled = true;
    this.part("list").scrollTop = 0;
    refresh();
  }
}
