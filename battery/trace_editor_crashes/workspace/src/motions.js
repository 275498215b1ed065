const WORD = /\w/;

function vertical(document, offset, lines) {
  const { line, column } = document.position(offset);
  if (line + lines < 0) return 0;
  if (line + lines >= document.lineCount) return document.length;
  return document.offset({ line: line + lines, column });
}

function wordEnd(document, offset) {
  const isWord = (at) => WORD.test(document.text(at, at + 1));
  let at = offset;
  while (at < document.length && !isWord(at)) at++;
  while (at < document.length && isWord(at)) at++;
  return at;
}

/** Each takes a document and an offset, and gives the new offset. */
const MOTIONS = {
  left: (document, offset) => Math.max(0, offset - 1),
  right: (document, offset) => Math.min(document.length, offset + 1),
  up: (document, offset) => vertical(document, offset, -1),
  down: (document, offset) => vertical(document, offset, 1),
  home: (document, offset) => document.lineRange(document.position(offset).line)[0],
  end: (document, offset) => document.lineRange(document.position(offset).line)[1],
  word: wordEnd,
  top: () => 0,
  bottom: (document) => document.length,
};

module.exports = { MOTIONS };
