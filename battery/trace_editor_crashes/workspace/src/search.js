function findAll(document, needle) {
  if (needle === '') return [];
  const text = document.text();
  const matches = [];
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + needle.length)) {
    matches.push([at, at + needle.length]);
  }
  return matches;
}

/** The first match at or after an offset, going round to the top if there is none. */
function findNext(document, needle, offset) {
  const matches = findAll(document, needle);
  return matches.find(([from]) => from >= offset) ?? matches[0] ?? null;
}

module.exports = { findAll, findNext };
