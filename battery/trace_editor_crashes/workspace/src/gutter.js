/** Bookmarks and folds, which are shown beside the line numbers. */
class Gutter {
  #document;
  #bookmarks = [];
  #folds = [];

  constructor(document) {
    this.#document = document;
  }

  toggleBookmark(offset) {
    const { line } = this.#document.position(offset);
    const here = this.#bookmarks.filter((marker) => this.#lineOf(marker) === line);
    for (const marker of here) marker.release();
    this.#bookmarks = this.#bookmarks.filter((marker) => !here.includes(marker));
    if (here.length === 0) this.#bookmarks.push(this.#document.mark(offset));
  }

  fold(from, to) {
    this.#folds.push([this.#document.mark(from), this.#document.mark(to)]);
  }

  unfoldAll() {
    for (const marker of this.#folds.flat()) marker.release();
    this.#folds = [];
  }

  /** The sign of each line that has one, and the lines that folds hide. */
  survey() {
    const signs = new Map();
    const hidden = new Set();
    for (const fold of this.#folds) {
      const [first, last] = fold.map((marker) => this.#lineOf(marker));
      if (last > first) signs.set(first, '+');
      for (let line = first + 1; line <= last; line++) hidden.add(line);
    }
    for (const marker of this.#bookmarks) signs.set(this.#lineOf(marker), '*');
    return { signs, hidden };
  }

  #lineOf(marker) {
    return this.#document.position(marker.offset).line;
  }
}

module.exports = { Gutter };
