const DEPTH = 500;

/** A step holds its changes in the order that they were made, and the selections around them. */
class History {
  #document;
  #done = [];
  #undone = [];

  constructor(document) {
    this.#document = document;
  }

  record(step) {
    this.#done.push(step);
    if (this.#done.length > DEPTH) this.#done.shift();
    this.#undone = [];
  }

  /** Returns the selections to bring back, or null if there is no step. */
  undo() {
    const step = this.#done.pop();
    if (!step) return null;
    for (const { from, removed, inserted } of step.changes.reverse()) {
      this.#document.replace(from, from + inserted.length, removed);
    }
    this.#undone.push(step);
    return step.before;
  }

  redo() {
    const step = this.#undone.pop();
    if (!step) return null;
    for (const { from, removed, inserted } of step.changes) {
      this.#document.replace(from, from + removed.length, inserted);
    }
    this.#done.push(step);
    return step.after;
  }
}

module.exports = { History };
