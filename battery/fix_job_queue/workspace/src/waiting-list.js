"use strict";

class WaitingList {
  #entries = [];

  get size() {
    return this.#entries.length;
  }

  push(item, priority) {
    const index = this.#entries.findIndex((entry) => entry.priority < priority);
    this.#entries.splice(index < 0 ? this.size : index, 0, { item, priority });
  }

  shift() {
    return this.#entries.shift().item;
  }
}

module.exports = { WaitingList };
