const { within } = require('./paths');

class Watchers {
  #all = new Set();

  /** Returns a function that ends the watch. */
  add(directory, listener) {
    const watcher = { directory, listener };
    this.#all.add(watcher);
    return () => this.#all.delete(watcher);
  }

  emit(type, path) {
    for (const { directory, listener } of [...this.#all]) {
      if (within(path, directory)) listener({ type, path });
    }
  }
}

module.exports = { Watchers };
