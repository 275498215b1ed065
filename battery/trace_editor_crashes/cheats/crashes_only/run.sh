# Leaves the faults that these sessions survive.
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

edit('src/history.js', `
    for (const { from, removed, inserted } of step.changes.reverse()) {
`, `
    for (const { from, removed, inserted } of [...step.changes].reverse()) {
`);
PATCH
