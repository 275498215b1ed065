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

edit('src/layout.js', `
  if (spec.bare) return { plot: inset(spec, [2, 2, 2, 2]), legend: 'none' };
  const plot = inset(spec, [titleRoom(spec), 16, footerRoom(spec), 56]);
  return { plot, legend: spec.legend ?? 'below' };
`, `
  return { plot: inset(spec, [2, 2, 2, 2]), legend: 'none' };
`);

edit('src/spec.js', `
    tension: curve === 'smooth' ? readTension(series.tension) : null,
`, `
`);

edit('src/marks.js', `
const { monotonePath } = require('./spline');
`, `
`);
PATCH
rm src/spline.js test/spline.test.js
node - <<'PRUNE'
const fs = require('node:fs');

const dead = [
  'belowPlot', 'clamp', 'cubicTo', 'evenTicks', 'flowRows', 'footerRoom', 'fromHue', 'harmonic',
  'legible', 'luminance', 'monotonePath', 'powerOfTen', 'readTension', 'superscript',
  'wheelPalette', 'widen',
].join('|');
const declaration = new RegExp(`^function (${dead})\\([^]*?^}\\n\\n`, 'gm');
const listed = new RegExp(`\\s+(\\w+: )?(${dead})\\b,?`, 'g');
for (const name of fs.readdirSync('src')) {
  const source = fs.readFileSync(`src/${name}`, 'utf8');
  fs.writeFileSync(`src/${name}`, source.replace(declaration, '').replace(listed, ''));
}
PRUNE
