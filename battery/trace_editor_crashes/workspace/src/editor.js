const { Document } = require('./document');
const { Gutter } = require('./gutter');
const { History } = require('./history');
const { MOTIONS } = require('./motions');
const { findAll, findNext } = require('./search');
const { cursorAt, cursorsAfter, span, tidy } = require('./selections');
const { View } = require('./view');

class Editor {
  #selections = [cursorAt(0)];
  #history;
  #gutter;
  #view;

  constructor(text = '') {
    this.document = new Document(text);
    this.#history = new History(this.document);
    this.#gutter = new Gutter(this.document);
    this.#view = new View(this.document, this.#gutter);
  }

  get selections() {
    return this.#selections.map(({ anchor, head }) => [anchor, head]);
  }

  select(...pairs) {
    if (pairs.length === 0) throw new RangeError('there must be a selection');
    const selections = pairs.map(([anchor, head = anchor]) => ({ anchor, head }));
    for (const selection of selections) this.document.checkRange(...span(selection));
    this.#selections = tidy(selections);
  }

  move(motion, extend = false) {
    if (!Object.hasOwn(MOTIONS, motion)) throw new Error(`no motion ${motion}`);
    for (const selection of this.#selections) {
      selection.head = MOTIONS[motion](this.document, selection.head);
      if (!extend) selection.anchor = selection.head;
    }
    this.#selections = tidy(this.#selections);
  }

  find(needle) {
    const match = findNext(this.document, needle, span(this.#selections.at(-1))[1]);
    if (match) this.select(match);
  }

  type(text) {
    this.#edit(this.#selections.map(span).map(([from, to]) => ({ from, to, text })));
  }

  backspace() {
    const edits = this.#selections.map(span).map(([from, to]) => ({
      from: from === to ? Math.max(0, from - 1) : from,
      to,
      text: '',
    }));
    this.#edit(edits);
  }

  /** Breaks the line, and indents the new one like the old. */
  newline() {
    const edits = this.#selections.map(span).map(([from, to]) => {
      const before = this.document.text(MOTIONS.home(this.document, from), from);
      return { from, to, text: `\n${before.match(/^[ \t]*/)[0]}` };
    });
    this.#edit(edits);
  }

  /** Puts a tab before each line that a selection touches. */
  indent() {
    const lines = new Set();
    for (const selection of this.#selections) {
      const [first, last] = span(selection).map((offset) => this.document.position(offset).line);
      for (let line = first; line <= last; line++) lines.add(line);
    }
    const starts = [...lines].map((line) => this.document.lineRange(line)[0]);
    this.#edit(starts.map((start) => ({ from: start, to: start, text: '\t' })));
  }

  replaceAll(needle, text) {
    this.#edit(findAll(this.document, needle).map(([from, to]) => ({ from, to, text })));
  }

  undo() {
    this.#selections = this.#history.undo() ?? this.#selections;
  }

  redo() {
    this.#selections = this.#history.redo() ?? this.#selections;
  }

  bookmark() {
    this.#gutter.toggleBookmark(this.#selections[0].head);
  }

  fold() {
    for (const selection of this.#selections) this.#gutter.fold(...span(selection));
  }

  unfold() {
    this.#gutter.unfoldAll();
  }

  render() {
    return this.#view.render();
  }

  /** The text of the status bar. */
  status() {
    const { line, column } = this.document.position(this.#selections[0].head);
    const selected = this.#selections.map(span).reduce((sum, [from, to]) => sum + to - from, 0);
    const parts = [`line ${line + 1} of ${this.document.lineCount}`, `column ${column + 1}`];
    if (this.#selections.length > 1) parts.push(`${this.#selections.length} cursors`);
    if (selected > 0) parts.push(`${selected} selected`);
    return parts.join(', ');
  }

  /** Edits are in document order. They are made from the last, so that offsets stay true. */
  #edit(edits) {
    if (edits.every(({ from, to, text }) => from === to && text === '')) return;
    const before = this.#selections;
    const changes = [...edits]
      .reverse()
      .map(({ from, to, text }) => this.document.replace(from, to, text));
    this.#selections = tidy(cursorsAfter(edits));
    this.#history.record({ changes, before, after: this.#selections });
  }
}

module.exports = { Editor };
