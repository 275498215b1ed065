import { Column } from "./column.js";
import { Listeners } from "./listeners.js";

export class Board {
  #columns;
  #nextId = 1;
  #historyLimit;
  #past = [];
  #future = [];
  #listeners = new Listeners();

  constructor(columns, { historyLimit = 50 } = {}) {
    this.#historyLimit = historyLimit;
    this.#columns = columns.map((name) => new Column(name));
  }

  /** Returns a function that stops the listening. */
  onChange(listener) {
    return this.#listeners.add(listener);
  }

  /** Returns the new card's id. */
  add(columnName, title) {
    const column = this.#column(columnName);
    const id = this.#nextId++;
    this.#step(() => column.insert({ id, title, tags: new Set() }));
    this.#listeners.notify({ type: "add", id });
    return id;
  }

  /** Without an index, the card goes last. */
  move(id, columnName, index) {
    const target = this.#column(columnName);
    this.#step(() => target.insert(this.#columnOf(id).take(id), index));
    this.#listeners.notify({ type: "move", id });
  }

  tag(id, tag) {
    this.#step(() => this.#columnOf(id).find(id).tags.add(tag));
    this.#listeners.notify({ type: "tag", id });
  }

  remove(id) {
    this.#step(() => this.#columnOf(id).take(id));
    this.#listeners.notify({ type: "remove", id });
  }

  /** Removes all of a column's cards. */
  clear(columnName) {
    const column = this.#column(columnName);
    this.#step(() => {
      for (const { id } of [...column.cards]) {
        column.take(id);
        this.#listeners.notify({ type: "remove", id });
      }
    });
  }

  undo() {
    return this.#travel(this.#past, this.#future, "undo");
  }

  redo() {
    return this.#travel(this.#future, this.#past, "redo");
  }

  toJSON() {
    return Object.fromEntries(this.#columns.map((column) => [column.name, column.toJSON()]));
  }

  #step(change) {
    const before = JSON.stringify(this);
    change();
    if (JSON.stringify(this) === before) return;
    this.#past.push(before);
    if (this.#past.length > this.#historyLimit) this.#past.shift();
    this.#future = [];
  }

  #travel(from, to, type) {
    if (from.length === 0) return false;
    to.push(JSON.stringify(this));
    const saved = JSON.parse(from.pop());
    for (const column of this.#columns) {
      column.cards = saved[column.name].map((card) => ({ ...card, tags: new Set(card.tags) }));
    }
    this.#listeners.notify({ type });
    return true;
  }

  #column(name) {
    const column = this.#columns.find((each) => each.name === name);
    if (!column) throw new RangeError(`no column ${name}`);
    return column;
  }

  #columnOf(id) {
    const column = this.#columns.find((each) => each.find(id));
    if (!column) throw new RangeError(`no card ${id}`);
    return column;
  }
}
