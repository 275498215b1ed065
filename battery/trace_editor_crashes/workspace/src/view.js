const TAB_STOP = 4;

function expandTabs(text) {
  let shown = '';
  for (const char of text) {
    shown += char === '\t' ? ' '.repeat(TAB_STOP - (shown.length % TAB_STOP)) : char;
  }
  return shown;
}

/** Draws the document, laying out again only the lines that changed. */
class View {
  #document;
  #gutter;
  #rows;

  constructor(document, gutter) {
    this.#document = document;
    this.#gutter = gutter;
    this.#rows = Array(document.lineCount).fill(null);
    document.onChange(({ line, lost, gained }) => {
      this.#rows.splice(line, lost + 1, ...Array(gained + 1).fill(null));
    });
  }

  render() {
    const { signs, hidden } = this.#gutter.survey();
    const width = String(this.#document.lineCount).length;
    const shown = [];
    for (let line = 0; line < this.#document.lineCount; line++) {
      if (hidden.has(line)) continue;
      this.#rows[line] ??= this.#layOut(line);
      shown.push(`${String(line + 1).padStart(width)}${signs.get(line) ?? ' '}|${this.#rows[line]}`);
    }
    return shown.join('\n');
  }

  #layOut(line) {
    const text = this.#document.line(line);
    if (text.includes('\n')) throw new Error(`line ${line} has a line break in it`);
    return expandTabs(text);
  }
}

module.exports = { View };
