function span({ anchor, head }) {
  return anchor <= head ? [anchor, head] : [head, anchor];
}

function cursorAt(offset) {
  return { anchor: offset, head: offset };
}

/** In document order, with those that overlap or touch made one. */
function tidy(selections) {
  const kept = [];
  for (const selection of [...selections].sort((a, b) => span(a)[0] - span(b)[0])) {
    const [from, to] = span(selection);
    const previous = kept.length > 0 ? span(kept.at(-1)) : null;
    if (previous && from <= previous[1]) {
      kept[kept.length - 1] = { anchor: previous[0], head: Math.max(previous[1], to) };
    } else {
      kept.push(selection);
    }
  }
  return kept;
}

/** A cursor after the new text of each edit. The edits are in document order. */
function cursorsAfter(edits) {
  let growth = 0;
  return edits.map(({ from, to, text }) => {
    growth += text.length - (to - from);
    return cursorAt(to + growth);
  });
}

module.exports = { cursorAt, cursorsAfter, span, tidy };
