# The flags go, and the code that they guarded stays.
node - <<'PATCH'
const fs = require('node:fs');

function edit(name, old, replacement) {
  const parts = fs.readFileSync(name, 'utf8').split(old);
  if (parts.length !== 2) throw new Error(`${name}: no single match for ${old}`);
  fs.writeFileSync(name, parts.join(replacement));
}

edit('src/flags.js', `
  compactNumbers: true,
  measuredLayout: false,
  niceTicks: true,
  smoothLines: false,
  wheelColours: true,
`, `
`);

edit('src/spec.js', `
  const curves = ['straight', 'step', ...(flags.smoothLines ? ['smooth'] : [])];
`, `
  const curves = ['straight', 'step'];
`);

edit('src/scales.js', `
  const kind = scale === 'linear' && !flags.niceTicks ? 'even' : scale;
  return { scale, ticks: TICKS[kind](maths.extent(values), count) };
`, `
  return { scale, ticks: TICKS[scale](maths.extent(values), count) };
`);

edit('src/formats.js', `
  if (flags.compactNumbers) return shortNumber;
  return scale === 'log' ? powerOfTen : groupedNumber;
`, `
  return shortNumber;
`);

edit('src/colours.js', `
  const pick = PALETTES[palette ?? (flags.wheelColours ? 'wheel' : 'plain')];
`, `
  const pick = PALETTES[palette ?? 'plain'];
`);

edit('src/layout.js', `
  const measure = flags.measuredLayout && !spec.bare;
`, `
  const measure = !spec.bare;
`);
PATCH
