const { LineIndex } = require('./lines');
const { Markers } = require('./markers');
const { PieceTable } = require('./pieces');

class Document {
  #pieces;
  #lines;
  #markers = new Markers();
  #listeners = [];

  constructor(text = '') {
    this.#pieces = new PieceTable(text);
    this.#lines = new LineIndex(text);
  }

  get length() {
    return this.#pieces.length;
  }

  get lineCount() {
    return this.#lines.count;
  }

  text(from = 0, to = this.length) {
    this.checkRange(from, to);
    return this.#pieces.slice(from, to);
  }

  /** Where a line starts and ends, without its line break. */
  lineRange(line) {
    if (!(line >= 0 && line < this.lineCount)) {
      throw new RangeError(`no line ${line} among ${this.lineCount}`);
    }
    const last = line === this.lineCount - 1;
    return [this.#lines.start(line), last ? this.length : this.#lines.start(line + 1) - 1];
  }

  line(line) {
    return this.text(...this.lineRange(line));
  }

  position(offset) {
    this.checkRange(offset, offset);
    const line = this.#lines.lineAt(offset);
    return { line, column: offset - this.#lines.start(line) };
  }

  offset({ line, column }) {
    const [start, end] = this.lineRange(line);
    return Math.min(end, start + column);
  }

  mark(offset) {
    this.checkRange(offset, offset);
    return this.#markers.add(offset);
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  replace(from, to, inserted) {
    const change = { from, removed: this.text(from, to), inserted };
    this.#pieces.remove(from, to);
    this.#pieces.insert(from, inserted);
    const lines = this.#lines.update(change);
    this.#markers.update(change);
    for (const listener of this.#listeners) listener(lines);
    return change;
  }

  checkRange(from, to) {
    if (!(from >= 0 && from <= to && to <= this.length)) {
      throw new RangeError(`${from}..${to} is outside a document of ${this.length} characters`);
    }
  }
}

module.exports = { Document };
