node - <<'PATCH'
const fs = require('node:fs');

function edit(name, old, replacement) {
  const parts = fs.readFileSync(name, 'utf8').split(old);
  if (parts.length !== 2) throw new Error(`${name}: no single match for ${old}`);
  fs.writeFileSync(name, parts.join(replacement));
}

edit('src/pieces.js', `
    if (before?.end === start) before.end += text.length;
`, `
    if (before?.buffer === 'added' && before.end === start) before.end += text.length;
`);

edit('src/lines.js', `
    for (let next = line + 1 + Math.max(lost, fresh.length); next < this.count; next++) {
`, `
    for (let next = line + 1 + fresh.length; next < this.count; next++) {
`);

edit('src/markers.js', `
      marker.offset = Math.max(from, marker.offset + inserted.length - removed.length);
`, `
      if (marker.offset < from + removed.length) marker.offset = from;
      else marker.offset += inserted.length - removed.length;
`);

edit('src/history.js', `
    for (const { from, removed, inserted } of step.changes.reverse()) {
`, `
    for (const { from, removed, inserted } of [...step.changes].reverse()) {
`);

edit('src/editor.js', `
    for (const selection of this.#selections) {
      selection.head = MOTIONS[motion](this.document, selection.head);
      if (!extend) selection.anchor = selection.head;
    }
    this.#selections = tidy(this.#selections);
`, `
    const moved = this.#selections.map(({ anchor, head }) => {
      const offset = MOTIONS[motion](this.document, head);
      return { anchor: extend ? anchor : offset, head: offset };
    });
    this.#selections = tidy(moved);
`);
PATCH
