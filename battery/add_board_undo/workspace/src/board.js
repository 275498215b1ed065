import { Column } from "./column.js";
import { Listeners } from "./listeners.js";

export class Board {
  #columns;
  #nextId = 1;
  #listeners = new Listeners();

  constructor(columns) {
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
    column.insert({ id, title, tags: new Set() });
    this.#listeners.notify({ type: "add", id });
    return id;
  }

  /** Without an index, the card goes last. */
  move(id, columnName, index) {
    const target = this.#column(columnName);
    target.insert(this.#columnOf(id).take(id), index);
    this.#listeners.notify({ type: "move", id });
  }

  tag(id, tag) {
    this.#columnOf(id).find(id).tags.add(tag);
    this.#listeners.notify({ type: "tag", id });
  }

  remove(id) {
    this.#columnOf(id).take(id);
    this.#listeners.notify({ type: "remove", id });
  }

  /** Removes all of a column's cards. */
  clear(columnName) {
    for (const { id } of [...this.#column(columnName).cards]) this.remove(id);
  }

  toJSON() {
    return Object.fromEntries(this.#columns.map((column) => [column.name, column.toJSON()]));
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
