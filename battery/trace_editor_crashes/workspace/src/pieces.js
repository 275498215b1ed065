/** Text as a list of slices of two buffers: the original, and all that was ever inserted. */
class PieceTable {
  #buffers;
  #pieces;

  constructor(text) {
    this.#buffers = { original: text, added: '' };
    this.#pieces = text ? [{ buffer: 'original', start: 0, end: text.length }] : [];
    this.length = text.length;
  }

  slice(from, to) {
    let text = '';
    let offset = 0;
    for (const { buffer, start, end } of this.#pieces) {
      const first = Math.max(start, start + from - offset);
      const last = Math.min(end, start + to - offset);
      if (first < last) text += this.#buffers[buffer].slice(first, last);
      offset += end - start;
      if (offset >= to) break;
    }
    return text;
  }

  remove(from, to) {
    if (from === to) return;
    const first = this.#splitAt(from);
    this.#pieces.splice(first, this.#splitAt(to) - first);
    this.length -= to - from;
  }

  insert(offset, text) {
    if (text === '') return;
    const index = this.#splitAt(offset);
    const start = this.#buffers.added.length;
    const before = this.#pieces[index - 1];
    this.#buffers.added += text;
    this.length += text.length;
    // Typing goes on where it left off, so most insertions need no new piece.
    if (before?.end === start) before.end += text.length;
    else this.#pieces.splice(index, 0, { buffer: 'added', start, end: start + text.length });
  }

  /** The index of the piece that starts at offset, once there is one. */
  #splitAt(offset) {
    let left = offset;
    for (const [index, piece] of this.#pieces.entries()) {
      if (left === 0) return index;
      if (left < piece.end - piece.start) {
        const cut = piece.start + left;
        this.#pieces.splice(index, 1, { ...piece, end: cut }, { ...piece, start: cut });
        return index + 1;
      }
      left -= piece.end - piece.start;
    }
    return this.#pieces.length;
  }
}

module.exports = { PieceTable };
