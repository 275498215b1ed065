function startsIn(text, offset) {
  return [...text.matchAll(/\n/g)].map((match) => offset + match.index + 1);
}

/** The offset at which each line starts, kept up to date without reading the text again. */
class LineIndex {
  #starts;

  constructor(text) {
    this.#starts = [0, ...startsIn(text, 0)];
  }

  get count() {
    return this.#starts.length;
  }

  start(line) {
    return this.#starts[line];
  }

  lineAt(offset) {
    let low = 0;
    let high = this.#starts.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.#starts[middle] <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Returns the first line touched, and how many line breaks went and came. */
  update({ from, removed, inserted }) {
    const line = this.lineAt(from);
    const lost = this.lineAt(from + removed.length) - line;
    const fresh = startsIn(inserted, from);
    this.#starts.splice(line + 1, lost, ...fresh);
    const growth = inserted.length - removed.length;
    for (let next = line + 1 + Math.max(lost, fresh.length); next < this.count; next++) {
      this.#starts[next] += growth;
    }
    return { line, lost, gained: fresh.length };
  }
}

module.exports = { LineIndex };
