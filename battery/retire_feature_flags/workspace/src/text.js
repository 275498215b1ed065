const NARROW = /[iljt.,:;' ]/;
const WIDE = /[mwMW%]/;

function textWidth(text) {
  let width = 0;
  for (const char of text) width += NARROW.test(char) ? 3 : WIDE.test(char) ? 10 : 7;
  return width;
}

function widest(texts) {
  return Math.max(...texts.map(textWidth));
}

function shorten(text, width) {
  if (textWidth(text) <= width) return text;
  let kept = text;
  while (kept && textWidth(`${kept}…`) > width) kept = kept.slice(0, -1);
  return `${kept}…`;
}

function flowRows(widths, limit) {
  let row = 0;
  let used = 0;
  return widths.map((width) => {
    if (used > 0 && used + width > limit) [row, used] = [row + 1, 0];
    used += width;
    return { row, offset: used - width };
  });
}

function listWords(words) {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} and ${words.at(-1)}`;
}

module.exports = { flowRows, listWords, shorten, textWidth, widest };
