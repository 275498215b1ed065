export class Listeners {
  #all = new Set();

  add(listener) {
    this.#all.add(listener);
    return () => this.#all.delete(listener);
  }

  notify(event) {
    for (const listener of this.#all) listener(event);
  }
}
